package shop

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	productCount    = 2000
	productsPerPage = 800
	imageSize       = 32 << 10
)

type product struct {
	name    string
	price   atomic.Int64 // cents
	reviews *review
}

type review struct {
	starCount int
	next      *review
}

var kinds = []string{"kettle", "lantern", "saucepan", "umbrella", "notebook", "cushion", "teapot"}

func loadCatalog() []*product {
	catalog := make([]*product, productCount)
	for i := range catalog {
		catalog[i] = &product{name: kinds[i%len(kinds)] + "-" + strconv.Itoa(i)}
		catalog[i].price.Store(int64(499 + i%50*100))
	}
	return catalog
}

// loadReviews gives the best sellers long lists of small objects scattered over the heap, which is the most
// expensive kind of heap to mark.
func loadReviews(catalog []*product, count int) {
	const bestSellers, productIDStride = 100, 4099
	reviews := make([]*review, count)
	for i := range reviews {
		reviews[i] = &review{starCount: 1 + i%5}
	}
	for i := range reviews {
		item, next := catalog[i%bestSellers], reviews[i*productIDStride%count]
		next.next, item.reviews = item.reviews, next
	}
}

func (s *store) product(id int) *product { return s.catalog[id%len(s.catalog)] }

func (s *store) showProduct(_ context.Context, w io.Writer, id int) error {
	item := s.product(id)
	_, err := fmt.Fprintf(w, "<h1>%s</h1><p>%d cents</p>\n", item.name, item.price.Load())
	if item.reviews != nil && err == nil {
		_, err = fmt.Fprintf(w, "<p>Latest review: %d stars</p>\n", item.reviews.starCount)
	}
	return err
}

func (s *store) showCatalog(_ context.Context, w io.Writer, id int) error {
	_, err := io.WriteString(w, s.renderCatalog(id))
	return err
}

// renderCatalog copies the whole page for every row that it adds.
func (s *store) renderCatalog(first int) string {
	html := "<ul>\n"
	for id := first; id < first+productsPerPage; id++ {
		// go fix would rewrite += to use a strings.Builder, and so remove the fault.
		html = html + `<li class="product"><a href="/product">` + s.product(id).name + "</a></li>\n"
	}
	return html + "</ul>\n"
}

func (s *store) search(_ context.Context, w io.Writer, id int) error {
	found := 0
	for _, item := range s.catalog[:1000] {
		if matchesQuery(item, kinds[id%len(kinds)]) {
			found++
		}
	}
	_, err := fmt.Fprintln(w, found, "products")
	return err
}

// matchesQuery compiles the same expression for every product.
func matchesQuery(item *product, query string) bool {
	return regexp.MustCompile(`(?i)\b` + regexp.QuoteMeta(query) + `(s|es)?-\d+\b`).MatchString(item.name)
}

func loadImages(mebibytes int) [][]byte {
	images := make([][]byte, mebibytes<<20/imageSize)
	for i := range images {
		images[i] = make([]byte, imageSize)
		for offset := 0; offset < imageSize; offset += 4096 {
			images[i][offset] = byte(i)
		}
	}
	return images
}

func (s *store) showImage(_ context.Context, w io.Writer, id int) error {
	if len(s.images) == 0 {
		return nil
	}
	watermarkedData := bytes.Clone(s.images[id%len(s.images)])
	copy(watermarkedData, s.product(id).name)
	_, err := w.Write(watermarkedData)
	return err
}

// watchPrice polls for a change that it could have been told of.
func watchPrice(item *product) {
	minPrice := item.price.Load()
	for {
		<-time.After(4 * time.Millisecond)
		minPrice = min(minPrice, item.price.Load())
	}
}

// applyPromotions reads one past the end of the catalog, and so ends the process.
func (s *store) applyPromotions() {
	for i := 0; i <= len(s.catalog); i++ {
		s.catalog[i].price.Add(-100)
	}
}
