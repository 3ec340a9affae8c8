package stacks_test

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/goroutinedump"
	"github.com/workbench/workbench/profiles/stacks"
)

// idleDatabase returns connections that do nothing, which is all that a full pool needs.
type idleDatabase struct{ driver.Conn }

func (d idleDatabase) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (idleDatabase) Driver() driver.Driver                          { return nil }
func (idleDatabase) Close() error                                   { return nil }

func waitForConnection(ctx context.Context) {
	db := sql.OpenDB(idleDatabase{})
	defer db.Close()
	db.SetMaxOpenConns(1)
	if first, err := db.Conn(ctx); err == nil {
		defer first.Close()
		_ = db.PingContext(ctx)
	}
}

func waitForSemaphore(ctx context.Context) {
	slots := semaphore.NewWeighted(1)
	_ = errors.Join(slots.Acquire(ctx, 1), slots.Acquire(ctx, 1))
}

func waitForToken(ctx context.Context) {
	limiter := rate.NewLimiter(rate.Every(time.Hour), 1)
	_ = errors.Join(limiter.Wait(ctx), limiter.Wait(ctx))
}

func waitForGroupSlot(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(1)
	for range 2 {
		group.Go(func() error { <-ctx.Done(); return nil })
	}
}

func waitForLock(ctx context.Context) {
	var mu sync.Mutex
	context.AfterFunc(ctx, mu.Unlock)
	for range 2 {
		mu.Lock()
	}
}

func waitForReceiver(ctx context.Context) {
	jobs := make(chan int)
	context.AfterFunc(ctx, func() { <-jobs })
	jobs <- 1
}

func waitForWork(ctx context.Context) { <-ctx.Done() }

func waitForResponse(ctx context.Context) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-ctx.Done() }))
	defer server.Close()
	if response, err := server.Client().Get(server.URL); err == nil {
		response.Body.Close()
	}
}

type classification struct {
	State stacks.State
	Role  stacks.Role
	Idle  bool
}

func newWaiterClassification(state stacks.State, pool profiles.PoolKind) classification {
	return classification{State: state, Role: stacks.Role{Pool: pool, Part: stacks.Waiter}}
}

func TestProfileAndDumpGiveSameClassification(t *testing.T) {
	for _, startWait := range []func(context.Context){waitForConnection, waitForSemaphore, waitForToken, waitForGroupSlot,
		waitForLock, waitForReceiver, waitForWork, waitForResponse} {
		go startWait(t.Context())
	}
	expected := map[string]classification{
		"waitForConnection": newWaiterClassification(stacks.Select, profiles.SQLPool),
		"waitForSemaphore":  newWaiterClassification(stacks.Select, profiles.SemaphorePool),
		"waitForToken":      newWaiterClassification(stacks.Select, profiles.RateLimiter),
		"waitForGroupSlot":  newWaiterClassification(stacks.ChanSend, profiles.ErrgroupPool),
		"waitForReceiver":   newWaiterClassification(stacks.ChanSend, profiles.WorkerPool),
		"waitForLock":       {State: stacks.Lock},
		"waitForWork":       {State: stacks.ChanReceive, Idle: true},
		"waitForResponse":   {State: stacks.Select, Role: stacks.Role{Pool: profiles.HTTPPool, Part: stacks.Holder}},
	}
	for _, debug := range []int{0, 2} {
		for function, expectedClass := range expected {
			actual := classifyGoroutine(t, function, debug)
			for deadline := time.Now().Add(time.Minute); actual != expectedClass &&
				time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
				actual = classifyGoroutine(t, function, debug)
			}
			if actual != expectedClass {
				t.Fatalf("debug=%d: %s is classified as %+v, expected %+v", debug, function, actual, expectedClass)
			}
		}
	}
}

// classifyGoroutine reads the running process's goroutine whose nearest application frame is function.
func classifyGoroutine(t *testing.T, function string, debug int) classification {
	t.Helper()
	var body bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&body, debug); err != nil {
		t.Fatal(err)
	}
	var allStacks []*stacks.Stack
	if debug == 2 {
		dump, err := goroutinedump.Parse(body.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		for _, group := range dump.Groups {
			allStacks = append(allStacks, stacks.New(group.Stack, group.State))
		}
	} else {
		p, err := profiles.ParseProfile(body.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		for _, sample := range p.Samples {
			allStacks = append(allStacks, stacks.New(p.Stack(sample), ""))
		}
	}
	for _, s := range allStacks {
		if strings.HasSuffix(s.Caller.Function, "."+function) {
			return classification{s.State, s.Role, s.Idle()}
		}
	}
	return classification{}
}

func TestCallerIsNearestApplicationFrame(t *testing.T) {
	library := profiles.Frame{Function: "example.com/yaml.Parse", File: "example.com/yaml@v1.0.0/parse.go"}
	driver, standard := profiles.Frame{Function: "github.com/lib/pq.(*conn).query"},
		profiles.Frame{Function: "bufio.(*Reader).Read"}
	ownFrame, main := profiles.Frame{Function: "shop/orders.Load"}, profiles.Frame{Function: "main.main"}
	for expected, frames := range map[profiles.Frame][]profiles.Frame{
		ownFrame: {standard, driver, library, ownFrame, main},
		library:  {standard, library, main},
		main:     {standard, driver, main},
		{}:       {standard, driver},
	} {
		if actual := stacks.New(frames, "").Caller; actual != expected {
			t.Errorf("the caller in %v is %v, expected %v", frames, actual, expected)
		}
	}
}

func TestFindAgreesWithAPlainSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	getWord := func() string {
		letters := make([]byte, random.IntN(30))
		for i := range letters {
			letters[i] = "aaaaaaab"[random.IntN(8)]
		}
		return string(letters)
	}
	for range 5000 {
		frames, prefix := []profiles.Frame{{Function: getWord()}, {Function: getWord()}, {Function: getWord()}},
			getWord()
		expected := slices.IndexFunc(frames, func(f profiles.Frame) bool {
			return strings.HasPrefix(f.Function, prefix)
		})
		if actual := stacks.New(frames, "").Find(prefix); actual != expected {
			t.Fatalf("Find(%q) in %v = %d, expected %d", prefix, frames, actual, expected)
		}
	}
}
