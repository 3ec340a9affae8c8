package shop

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

const subscriberCount = 3000

// reserveStock makes everyone wait while it talks to the warehouse.
func (s *store) reserveStock(ctx context.Context, _ io.Writer, _ int) error {
	s.stockMu.Lock()
	defer s.stockMu.Unlock()
	s.stock--
	return s.tellWarehouse(ctx)
}

// addToCart locks the stock, then the carts.
func (s *store) addToCart(ctx context.Context, _ io.Writer, id int) error {
	s.stockMu.Lock()
	defer s.stockMu.Unlock()
	if err := s.tellWarehouse(ctx); err != nil {
		return err
	}
	s.cartsMu.Lock()
	defer s.cartsMu.Unlock()
	s.stock--
	s.carts[id]++
	return nil
}

// emptyCart locks the carts, then the stock.
func (s *store) emptyCart(ctx context.Context, _ io.Writer, id int) error {
	s.cartsMu.Lock()
	defer s.cartsMu.Unlock()
	if err := s.tellWarehouse(ctx); err != nil {
		return err
	}
	s.stockMu.Lock()
	defer s.stockMu.Unlock()
	s.stock += s.carts[id]
	delete(s.carts, id)
	return nil
}

func (s *store) tellWarehouse(ctx context.Context) error {
	return drainResponse(s.partners.Do(s.newPartnerRequest(ctx, "/warehouse")))
}

// salesReport holds the whole export in memory to count its lines.
func (s *store) salesReport(ctx context.Context, w io.Writer, _ int) error {
	response, err := s.partners.Do(s.newPartnerRequest(ctx, "/sales"))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	sales, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, bytes.Count(sales, []byte("\n")), "sales")
	return err
}

// exportStock makes a system call for every field.
func (s *store) exportStock(ctx context.Context, _ io.Writer, _ int) error {
	feed, err := new(net.Dialer).DialContext(ctx, "tcp", s.upstream.Feed)
	if err != nil {
		return err
	}
	defer feed.Close()
	for _, item := range s.catalog {
		for _, field := range []string{item.name, ",", "in stock", "\n"} {
			if _, err := io.WriteString(feed, field); err != nil {
				return err
			}
		}
	}
	return nil
}

// announceSale starts a goroutine for every subscriber, however many there are.
func (s *store) announceSale(_ context.Context, _ io.Writer, id int) error {
	feed, err := s.feed()
	if err != nil {
		return err
	}
	var notified sync.WaitGroup
	messages := make([][]byte, subscriberCount)
	for subscriber := range messages {
		notified.Go(func() { messages[subscriber] = notifySubscriber(subscriber, s.product(id)) })
	}
	notified.Wait()
	_, err = feed.Write(bytes.Join(messages, nil))
	return err
}

func notifySubscriber(subscriber int, item *product) []byte {
	time.Sleep(time.Second + rand.N(2*time.Second)) // the push gateway's latency
	return fmt.Appendf(nil, "told %d of %s\n", subscriber, item.name)
}
