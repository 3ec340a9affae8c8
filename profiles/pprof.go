package profiles

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/workbench/workbench/profiles/internal/parsing"
)

// ErrNotProfile reports data that is in no pprof format, or is too malformed to identify.
var ErrNotProfile = errors.New("input is not a pprof profile, or is malformed or truncated")

// ParseProfile decodes a profile in any form that pprof reads, gzipped or not. Unlike pprof, it keeps the
// symbols and labels of debug=1 text.
func ParseProfile(body []byte) (*Profile, error) {
	body, err := Decompress(body)
	if err != nil {
		return nil, err
	}
	message, err := indexProfileMessage(body)
	if err != nil && isDebugText(body) {
		parsedProfile, textErr := parseDebugText(body)
		if !errors.Is(textErr, ErrNotProfile) {
			return parsedProfile, textErr
		}
	}
	if errors.Is(err, ErrNotProfile) || err == nil && message.dropsFrames {
		body, err = convertToProtobuf(body)
		if err == nil {
			message, err = indexProfileMessage(body)
		}
	}
	if err != nil {
		return nil, err
	}
	return message.decodeProfile()
}

// convertToProtobuf converts a legacy format with google/pprof, and applies the profile's drop_frames pattern.
func convertToProtobuf(body []byte) (encodedData []byte, err error) {
	defer parsing.RecoverAsError(&err)
	p, err := profile.ParseData(body)
	if len(body) == 0 || err != nil && strings.Contains(err.Error(), "unrecognized profile format") {
		return nil, ErrNotProfile
	} else if err != nil {
		return nil, err
	}
	if err := p.RemoveUninteresting(); err != nil {
		return nil, fmt.Errorf("apply drop_frames of profile: %w", err)
	}
	var output bytes.Buffer
	err = p.WriteUncompressed(&output)
	return output.Bytes(), err
}
