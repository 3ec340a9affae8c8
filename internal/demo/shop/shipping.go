package shop

import (
	"context"
	"fmt"
	"io"
	"net"
)

var carriers = []string{"post", "courier", "freight"}

// quoteShipping takes the first quote and leaves the others with nobody to give theirs to.
func (s *store) quoteShipping(ctx context.Context, _ io.Writer, _ int) error {
	quotes := make(chan error)
	for _, carrier := range carriers {
		go s.askCarrier(context.WithoutCancel(ctx), carrier, quotes)
	}
	return <-quotes
}

func (s *store) askCarrier(ctx context.Context, carrier string, quotes chan<- error) {
	quotes <- drainResponse(s.partners.Do(s.newPartnerRequest(ctx, "/carrier/"+carrier)))
}

func (s *store) showHistory(ctx context.Context, w io.Writer, _ int) error {
	const parcelCount = 14
	return s.listParcels(ctx, w, parcelCount)
}

// listParcels makes one call for each parcel, where one call could return all of them.
func (s *store) listParcels(ctx context.Context, w io.Writer, parcelCount int) error {
	for parcel := range parcelCount {
		if err := s.fetchParcelStatus(ctx, parcel); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintln(w, parcelCount, "parcels delivered")
	return err
}

func (s *store) fetchParcelStatus(ctx context.Context, parcel int) error {
	return drainResponse(s.partners.Do(s.newPartnerRequest(ctx, fmt.Sprint("/carrier/parcel/", parcel))))
}

// checkAddress asks the geocoder every time, although addresses seldom move.
func (s *store) checkAddress(ctx context.Context, _ io.Writer, _ int) error {
	if err := s.geocodes.Wait(ctx); err != nil {
		return err
	}
	return drainResponse(s.partners.Do(s.newPartnerRequest(ctx, "/geocode")))
}

// trackParcel needs only the status, and forgets the body.
func (s *store) trackParcel(ctx context.Context, w io.Writer, _ int) error {
	response, err := s.partners.Do(s.newPartnerRequest(context.WithoutCancel(ctx), "/carrier/track")) //nolint:bodyclose // This is the leak.
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, response.Status)
	return err
}

// callWebhook looks the customer's host up afresh for every call.
func (s *store) callWebhook(ctx context.Context, w io.Writer, id int) error {
	addresses, err := s.resolver.LookupIP(ctx, "ip4", fmt.Sprintf("customer-%d.hooks.shop.test.", id))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, "notified", addresses[0])
	return err
}

// newResolver asks one name server, whatever the machine's own are.
func newResolver(nameServer string) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", nameServer)
	}}
}
