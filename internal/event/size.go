package event

// Size returns the event's approximate memory use in bytes.
func (e Event) Size() int {
	const overheadBytes = 300
	if e.Capture == nil {
		return overheadBytes
	}
	return overheadBytes + len(e.Capture.Body)
}
