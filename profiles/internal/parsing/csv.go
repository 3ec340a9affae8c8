package parsing

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

// maxIrregularRows allows for title rows above a CSV table.
const maxIrregularRows = 5

// partialColorCodePattern matches a cell that ends at the semicolon inside a color code.
var partialColorCodePattern = regexp.MustCompile(`\x1b\[\d*$`)

// readCSVColumn returns the cells of the column that contains stack text, or nil if body is not such a table.
func readCSVColumn(body []byte) []logRecord {
	for _, delimiter := range ",;\t" {
		column, columnCount := findStackColumn(newCSVReader(body, delimiter))
		isQuoted := bytes.Contains(body[:min(len(body), 256)], []byte("\n\"")) || bytes.HasPrefix(body, []byte(`"`))
		if column < 0 || columnCount == 1 && !isQuoted {
			continue
		}
		cells := readColumn(newCSVReader(body, delimiter), column, columnCount)
		if cells != nil {
			return cells
		}
	}
	return nil
}

func newCSVReader(body []byte, delimiter rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(body))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = delimiter, -1, true
	return reader
}

func isBlankRow(row []string) bool { return len(row) == 1 && strings.TrimSpace(row[0]) == "" }

// findStackColumn returns the index of the first cell with stack text, or -1, and the length of its row.
func findStackColumn(reader *csv.Reader) (column, columnCount int) {
	for irregularCount := 0; irregularCount <= maxIrregularRows; {
		row, err := reader.Read()
		if err != nil || slices.ContainsFunc(row, partialColorCodePattern.MatchString) {
			break
		}
		column = slices.IndexFunc(row, func(cell string) bool { return containsStackText([]byte(cell)) })
		if column >= 0 {
			return column, len(row)
		}
		if isBlankRow(row) {
			continue
		}
		if len(row) != columnCount {
			irregularCount++
		}
		columnCount = len(row)
	}
	return -1, 0
}

// readColumn returns one column, or nil if the rows are not a table of columnCount columns. Title rows may precede
// the stack text, and the last row may be truncated.
func readColumn(reader *csv.Reader, column, columnCount int) []logRecord {
	var cells []logRecord
	var hasStackText, isTruncated bool
	for {
		row, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF):
			return cells
		case isBlankRow(row):
		case isTruncated, errors.Is(err, csv.ErrBareQuote), len(row) > columnCount && hasStackText:
			return nil
		case err != nil || len(row) != columnCount:
			isTruncated = hasStackText
		default:
			lineNumber, _ := reader.FieldPos(column)
			cell := logRecord{lineNumber, []byte(row[column])}
			cells = append(cells, cell)
			hasStackText = hasStackText || containsStackText(cell.text)
		}
	}
}
