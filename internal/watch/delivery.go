package watch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Receiver is an HTTP endpoint that accepts alerts.
type Receiver struct {
	// name identifies it in messages and stored state. Its URL is a secret, and appears in neither.
	name string
	url  *url.URL
	// repeatsFiring reports that it expires the alerts that are not sent again.
	repeatsFiring bool
	encode        func(service string, alerts []pendingAlert, now time.Time) ([]byte, error)
}

// pendingAlert is a copy of an alert, with the statuses that one receiver has yet to accept.
type pendingAlert struct {
	alert
	statuses []Status
}

func parseReceiverURL(text string) (*url.URL, error) {
	parsedURL, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsedURL.Host == "" || parsedURL.Scheme != "http" && parsedURL.Scheme != "https" {
		return nil, errors.New("the value must be a URL that starts with http:// or https://")
	}
	return parsedURL, nil
}

const (
	// groupingDelay lets the alerts of one incident share a request.
	groupingDelay   = 300 * time.Millisecond
	repeatInterval  = 30 * time.Second
	maxRetryDelay   = time.Minute
	deliveryTimeout = 10 * time.Second
	// maxDeliveryAge is how long the resolution of an alert is retried.
	maxDeliveryAge = 24 * time.Hour
	maxBatchSize   = 50
)

// deliverEvents sends r what it lacks whenever due is signalled, and retries with backoff, until ctx ends.
func (w *Watcher) deliverEvents(ctx context.Context, r Receiver, due <-chan struct{}) {
	retryDelay := time.Second
	for delay := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-due:
			time.Sleep(groupingDelay)
		case <-time.After(delay):
		}
		err := w.sendPending(ctx, r)
		if ctx.Err() != nil {
			return
		}
		if w.health.trackFailure("deliver to the "+r.name, err) {
			delay, retryDelay = repeatInterval, time.Second
		} else {
			delay, retryDelay = retryDelay, min(maxRetryDelay, 2*retryDelay)
		}
	}
}

func (w *Watcher) sendPending(ctx context.Context, r Receiver) error {
	for batch := range slices.Chunk(w.listPending(r), maxBatchSize) {
		body, err := r.encode(w.options.Service, batch, time.Now())
		if err == nil {
			err = r.postBody(ctx, body)
		}
		if err != nil {
			return err
		}
		w.markDelivered(r, batch)
	}
	return nil
}

func (w *Watcher) listPending(r Receiver) (pending []pendingAlert) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.tracker.alerts {
		statuses := a.listUndelivered(r.name)
		if len(statuses) > 0 || r.repeatsFiring && a.isFiring() {
			pending = append(pending, pendingAlert{*a, statuses})
		}
	}
	return pending
}

func (a *alert) listUndelivered(receiverName string) (statuses []Status) {
	deliveredStatus := a.Delivered[receiverName]
	if !a.FiredAt.IsZero() && deliveredStatus == "" {
		statuses = append(statuses, Firing)
	}
	if !a.ResolvedAt.IsZero() && deliveredStatus != Resolved {
		statuses = append(statuses, Resolved)
	}
	return statuses
}

func (w *Watcher) markDelivered(r Receiver, batch []pendingAlert) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, sentAlert := range batch {
		// An alert that was escalated meanwhile has a new FiredAt, and must be sent again.
		index := slices.IndexFunc(w.tracker.alerts, func(a *alert) bool {
			return a.ID == sentAlert.ID && a.FiredAt.Equal(sentAlert.FiredAt)
		})
		if index >= 0 && len(sentAlert.statuses) > 0 {
			a := w.tracker.alerts[index]
			a.Delivered[r.name], a.isUnsaved = sentAlert.statuses[len(sentAlert.statuses)-1], true
		}
	}
	w.saveAlerts()
}

// removeFinishedAlerts removes the resolved alerts that every receiver has accepted, or that are too old. It needs mu.
func (w *Watcher) removeFinishedAlerts(now time.Time) {
	w.tracker.alerts = slices.DeleteFunc(w.tracker.alerts, func(a *alert) bool {
		isPending := slices.ContainsFunc(w.options.Receivers, func(r Receiver) bool {
			return len(a.listUndelivered(r.name)) > 0
		})
		if a.ResolvedAt.IsZero() || isPending && now.Sub(a.ResolvedAt) < maxDeliveryAge {
			return false
		}
		if isPending {
			w.options.Log(fmt.Sprintf("dropped the %s alert of %s, which could not be delivered for a day",
				a.Finding.Kind, a.FiredAt.UTC().Format(time.RFC3339)))
		}
		w.store.removeAlert(a)
		return true
	})
}

// deliveryClient follows no redirect, which would turn the POST into a GET that appears to succeed.
var deliveryClient = &http.Client{
	Timeout:       deliveryTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// postBody returns errors that contain no part of the URL.
func (r Receiver) postBody(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("receiver URL is not a valid request URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := deliveryClient.Do(request)
	if urlErr, hasFailed := errors.AsType[*url.Error](err); hasFailed {
		return errors.New(strings.ReplaceAll(urlErr.Err.Error(), r.url.Hostname(), "HOST"))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it responded with status %d", response.StatusCode)
	}
	return nil
}
