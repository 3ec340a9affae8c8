package shop

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"
)

func (s *store) checkout(ctx context.Context, w io.Writer, id int) error {
	if err := s.saveOrder(ctx, id, s.product(id)); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "order %d placed\n", id)
	return err
}

func (s *store) saveOrder(ctx context.Context, customer int, item *product) error {
	_, err := s.orders.ExecContext(ctx, "INSERT INTO orders (customer, product) VALUES (?, ?)", customer, item.name)
	return err
}

func (s *store) refund(ctx context.Context, _ io.Writer, id int) error {
	tx, err := s.orders.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, "UPDATE orders SET refunded = true WHERE id = ?", id); err != nil {
		return err
	}
	if err := s.auditRefund(ctx, id); err != nil {
		return err
	}
	return tx.Commit()
}

// auditRefund asks the pool for a connection, although its caller's transaction holds one.
func (s *store) auditRefund(ctx context.Context, order int) error {
	_, err := s.orders.ExecContext(ctx, "INSERT INTO audit (refund) VALUES (?)", order)
	return err
}

func (s *store) showInvoice(_ context.Context, w io.Writer, id int) error {
	invoice, err := readInvoice(id)
	if err != nil {
		return err
	}
	_, err = w.Write(invoice)
	return err
}

func readInvoice(id int) ([]byte, error) {
	file, err := openOnSlowDisk(fmt.Sprintf("invoice %d\n", id))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// openOnSlowDisk substitutes for an overloaded network disk: reading the file holds a thread for three seconds.
func openOnSlowDisk(content string) (*os.File, error) {
	file, disk, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	file.Fd() // This takes the pipe off the poller, where files on a disk never are.
	time.AfterFunc(3*time.Second, func() {
		defer disk.Close()
		_, _ = disk.WriteString(content)
	})
	return file, nil
}
