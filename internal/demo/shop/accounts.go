package shop

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha512"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// login hashes as many passwords at once as there are customers.
func (s *store) login(_ context.Context, w io.Writer, id int) error {
	hash, err := hashPassword("password of customer " + strconv.Itoa(id))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%x\n", hash)
	return err
}

func hashPassword(password string) ([]byte, error) {
	return pbkdf2.Key(sha512.New, password, []byte("a pinch of sea salt"), 30_000, 32)
}

type session struct {
	startedAt        time.Time
	viewedProductIDs []int64
}

func (s *store) visit(_ context.Context, w io.Writer, id int) error {
	s.rememberSession(id)
	_, err := io.WriteString(w, strings.Repeat("<p>Welcome to "+s.product(id).name+"</p>\n", 1500))
	return err
}

// rememberSession adds to a table from which nothing is ever removed.
func (s *store) rememberSession(id int) {
	s.sessions.Store(id, &session{startedAt: time.Now(), viewedProductIDs: make([]int64, 2048)})
}
