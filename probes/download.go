package probes

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// Download opens one URL that the user has named, with the same credentials, redirect rules and messages as a
// probe. No budget or timeout applies.
func Download(ctx context.Context, url string, access Access) (io.ReadCloser, error) {
	u, err := parseURL(url, "localhost", access.tls != nil)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", StripCredentials(url), err)
	}
	a := newAddress(u)
	t := newTransport(a, access)
	t.base.DisableKeepAlives = true
	// The transport adds the rest of the query.
	query := u.Query()
	for name := range a.query {
		query.Del(name)
	}
	u.User, u.RawQuery = nil, query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, t.classifyError(err)
	}
	response, failure := t.sendRequest(request)
	if failure != nil {
		return nil, failure
	}
	return response.Body, nil
}
