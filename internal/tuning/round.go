package tuning

import "math"

// Suggested values are rounded to coarse steps, so that measurement noise rarely changes them.

// roundUpToPowerOfTwo rounds up to 1, 2, 4, 8 and so on.
func roundUpToPowerOfTwo(v float64) float64 { return math.Exp2(math.Ceil(math.Log2(max(1, v)))) }

// roundUpRate rounds up to 1, 2, 5, 10, 20 and so on.
func roundUpRate(v float64) float64 {
	decade := math.Pow(10, math.Floor(math.Log10(max(1, v))))
	for _, step := range []float64{1, 2, 5} {
		if v <= step*decade {
			return step * decade
		}
	}
	return 10 * decade
}

const mebibyte = 1 << 20

// roundSizeDown rounds a size down to whole mebibytes, in steps of about 3%.
func roundSizeDown(bytes float64) float64 {
	step := max(mebibyte, roundUpToPowerOfTwo(bytes)/32)
	return math.Floor(bytes/step) * step
}

// roundToTwoDigits rounds a prediction to two significant digits.
func roundToTwoDigits(v float64) float64 {
	if v <= 0 {
		return 0
	}
	step := math.Pow(10, math.Floor(math.Log10(v))-1)
	return math.Round(v/step) * step
}

func roundSize(bytes float64) float64 { return roundToTwoDigits(bytes/mebibyte) * mebibyte }
