// Package shop is the demo's test service: a small web shop. Its bugs are deliberate, and each matters only under a
// scenario's load or configuration.
package shop

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/workbench/workbench/internal/demo/tinydb"
)

const idleOrderConns = 64

// Config is how the shop is deployed. The zero value is a sound deployment.
type Config struct {
	Reviews        int
	OrderConns     int
	MailWorkers    int
	PriceWatchers  int
	ImageCacheMiB  int
	MemoryLimitMiB int64
	CrashAfter     time.Duration
}

// Upstream says where the services that the shop calls are.
type Upstream struct {
	Database, Feed, NameServer string // host:port
	Partners, Payments         string // URL
	PaymentsCertificate        []byte
}

// Access says what the shop offers beyond net/http/pprof.
type Access struct {
	Agent      bool
	WriteToken string
}

type store struct {
	upstream Upstream
	catalog  []*product
	images   [][]byte
	orders   *sql.DB
	mail     *mailQueue
	partners *http.Client
	payments *http.Client
	geocodes *rate.Limiter
	resolver *net.Resolver
	feed     func() (net.Conn, error) // shared by every announcement

	stockMu, cartsMu sync.Mutex
	stock            int
	carts            map[int]int
	sessions         sync.Map
}

// Open stocks the shop and starts its background work, which lasts as long as the process.
func Open(config Config, upstream Upstream, access Access) *http.Server {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // Nothing loaded here is garbage, and the demo must start quickly.
	s := &store{
		upstream: upstream,
		catalog:  loadCatalog(),
		images:   loadImages(config.ImageCacheMiB),
		orders:   tinydb.Open(upstream.Database),
		partners: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute}},
		payments: &http.Client{Transport: newPaymentsTransport(upstream.PaymentsCertificate), Timeout: 10 * time.Second},
		geocodes: rate.NewLimiter(10, 5),
		resolver: newResolver(upstream.NameServer),
		feed:     sync.OnceValues(func() (net.Conn, error) { return net.Dial("tcp", upstream.Feed) }),
		carts:    map[int]int{},
	}
	loadReviews(s.catalog, config.Reviews)
	s.mail = newMailQueue(cmp.Or(config.MailWorkers, 8), s.sendReceipt)
	s.orders.SetMaxIdleConns(idleOrderConns)
	s.orders.SetMaxOpenConns(cmp.Or(config.OrderConns, 16))
	if config.MemoryLimitMiB > 0 {
		debug.SetMemoryLimit(config.MemoryLimitMiB << 20)
	}
	for _, item := range s.catalog[:config.PriceWatchers] {
		go watchPrice(item)
	}
	if config.CrashAfter > 0 {
		time.AfterFunc(config.CrashAfter, s.applyPromotions)
	}

	mux := s.newMux()
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	if access.Agent {
		s.mountAgent(server, mux, access.WriteToken)
	}
	return server
}

func (s *store) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	for path, serve := range map[string]pageHandler{
		"/product": s.showProduct, "/catalog": s.showCatalog, "/search": s.search, "/image": s.showImage,
		"/login": s.login, "/visit": s.visit,
		"/checkout": s.checkout, "/refund": s.refund, "/receipt": s.emailReceipt, "/invoice": s.showInvoice,
		"/history": s.showHistory,
		"/reserve": s.reserveStock, "/cart/add": s.addToCart, "/cart/empty": s.emptyCart,
		"/pay": s.pay, "/fraud": s.checkFraud,
		"/shipping": s.quoteShipping, "/address": s.checkAddress, "/track": s.trackParcel, "/webhook": s.callWebhook,
		"/report": s.salesReport, "/export": s.exportStock, "/sale": s.announceSale,
	} {
		mux.Handle(path, serve)
	}
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}

// pageHandler serves one customer, known by a number.
type pageHandler func(ctx context.Context, w io.Writer, id int) error

func (p pageHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.ParseUint(r.FormValue("id"), 10, 31)
	if err != nil {
		http.Error(w, "id must be a customer's number", http.StatusBadRequest)
	} else if err := p(r.Context(), w, int(id)); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// newPartnerRequest cannot fail: the method and the URL are the shop's own.
func (s *store) newPartnerRequest(ctx context.Context, path string) *http.Request {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.upstream.Partners+path, nil)
	return request
}

// drainResponse reads a response to its end, so that the connection can be used again.
func drainResponse(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s responded %s", response.Request.URL, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
