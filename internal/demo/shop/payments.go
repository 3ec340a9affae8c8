package shop

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

const sellersPerOrder = 12

// newPaymentsTransport leaves MaxIdleConnsPerHost at its default of 2.
func newPaymentsTransport(certificate []byte) *http.Transport {
	roots := x509.NewCertPool()
	// Without the certificate, every call fails with an error that says so.
	if parsedCertificate, err := x509.ParseCertificate(certificate); err == nil {
		roots.AddCert(parsedCertificate)
	}
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Minute}
}

func (s *store) pay(ctx context.Context, _ io.Writer, _ int) error {
	var payouts errgroup.Group
	for range sellersPerOrder {
		payouts.Go(func() error { return s.paySeller(ctx) })
	}
	return payouts.Wait()
}

func (s *store) paySeller(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.upstream.Payments+"/payout", nil)
	if err != nil {
		return err
	}
	return drainResponse(s.payments.Do(request))
}

// checkFraud waits for as long as the fraud service takes.
func (s *store) checkFraud(ctx context.Context, _ io.Writer, _ int) error {
	return drainResponse(s.partners.Do(s.newPartnerRequest(ctx, "/fraud")))
}
