package agent

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"
)

const (
	// defaultMaxDBConns stays under the 100 connections that PostgreSQL allows by default.
	defaultMaxDBConns = 64
	wakeTimeout       = 5 * time.Second
)

// DBSettings declares the settings that a sql.DB does not expose. A zero field disables its knob.
type DBSettings struct {
	// MaxIdle is what the service gave SetMaxIdleConns: 2 if it never calls it, negative for none.
	// Without it, max-open can only rise, since lowering that also lowers the idle limit for good.
	MaxIdle int
	// MaxLifetime and MaxIdleTime are what it gave SetConnMaxLifetime and SetConnMaxIdleTime, negative for none.
	MaxLifetime, MaxIdleTime time.Duration
	// Ceiling is the most connections that an operator may ask of the database. The default is 64, or four
	// times the service's own limit if that is more.
	Ceiling int
}

// AddDB reports a database/sql pool and offers "<name>.max-open", with "<name>.max-idle",
// "<name>.max-lifetime" and "<name>.max-idle-time" where they are declared.
func (a *Agent) AddDB(name string, db *sql.DB, declaredDBSettings DBSettings) {
	p := &sqlPool{db: db, idleLimit: declaredDBSettings.MaxIdle}
	newSizeBounds := func(low float64) func(*Report, float64) (float64, float64) {
		if declaredDBSettings.Ceiling > 0 {
			return newFixedBounds(low, float64(declaredDBSettings.Ceiling))
		}
		return newScaledBounds(low, defaultMaxDBConns)
	}
	maxOpen := &control{
		Knob:   Knob{Name: name + ".max-open", Type: Integer, Role: RoleSize, Help: "open database connections"},
		get:    wrapGetter(func() float64 { return fromLimit(db.Stats().MaxOpenConnections) }),
		set:    wrapSetter(func(v float64) { p.setMaxOpen(toLimit(v)) }),
		bounds: newSizeBounds(1),
	}
	controls := []*control{maxOpen}
	if declaredDBSettings.MaxIdle == 0 {
		maxOpen.check = func(to float64, _ checkContext) error {
			if to < maxOpen.original {
				return errors.New("could not be undone: it may lower the idle limit, which the service has not declared in agent.DBSettings.MaxIdle")
			}
			return nil
		}
	} else {
		getIdleBounds := newSizeBounds(0)
		controls = append(controls, &control{
			Knob: Knob{Name: name + ".max-idle", Type: Integer, Role: RoleIdle,
				Help: "idle database connections kept, at most max-open"},
			get: wrapGetter(func() float64 { return float64(max(0, p.idleLimit)) }),
			set: wrapSetter(func(v float64) { p.setMaxIdle(int(v)) }),
			// The idle limit may follow max-open as high as that goes.
			bounds: func(now *Report, _ float64) (float64, float64) { return getIdleBounds(now, maxOpen.original) },
		})
	}
	if declaredDBSettings.MaxLifetime != 0 {
		controls = append(controls, newLifetimeControl(name+".max-lifetime", "how long a connection is reused",
			declaredDBSettings.MaxLifetime, db.SetConnMaxLifetime))
	}
	if declaredDBSettings.MaxIdleTime != 0 {
		controls = append(controls, newLifetimeControl(name+".max-idle-time", "how long a connection may sit idle",
			declaredDBSettings.MaxIdleTime, db.SetConnMaxIdleTime))
	}
	a.addKnownPool(name, SQLPool, p.stats, controls...)
}

func newLifetimeControl(name, help string, current time.Duration, set func(time.Duration)) *control {
	return &control{
		Knob: Knob{Name: name, Type: Duration, AllowsOff: true, Help: help},
		get: wrapGetter(func() float64 {
			if current <= 0 {
				return disabledValue
			}
			return current.Seconds()
		}),
		set: wrapSetter(func(v float64) {
			current = 0
			if v != disabledValue {
				current = convertSecondsToDuration(v)
			}
			set(current)
		}),
		bounds: newFixedBounds(1, (24 * time.Hour).Seconds()),
	}
}

type sqlPool struct {
	db *sql.DB
	// idleLimit is the idle limit that was asked for, as DBSettings.MaxIdle formats it. The change log's lock guards
	// it.
	idleLimit int
}

func (p *sqlPool) stats() Stats {
	s := p.db.Stats()
	return Stats{
		Max: float64(s.MaxOpenConnections), InUse: float64(s.InUse), Idle: float64(s.Idle),
		WaitsTotal: float64(s.WaitCount), WaitSecondsTotal: s.WaitDuration.Seconds(),
		ClosedTotal: float64(s.MaxIdleClosed),
	}
}

func (p *sqlPool) setMaxOpen(n int) {
	before := p.db.Stats()
	p.db.SetMaxOpenConns(n)
	// A low max-open clamps the idle limit, and raising it again does not undo that.
	if p.idleLimit != 0 {
		p.db.SetMaxIdleConns(p.idleLimit)
	}
	oldLimit := before.MaxOpenConnections
	if wasFull := oldLimit > 0 && before.OpenConnections >= oldLimit && before.Idle == 0; wasFull &&
		(n == 0 || n > oldLimit) {
		go p.workbenchAgentWake()
	}
}

func (p *sqlPool) setMaxIdle(n int) {
	p.idleLimit = n
	if n == 0 {
		p.idleLimit = -1
	}
	p.db.SetMaxIdleConns(p.idleLimit)
}

// workbenchAgentWake serves the callers already waiting, whom a higher limit does not wake. database/sql
// dials for them when a connection is discarded, so this takes one and discards it.
func (p *sqlPool) workbenchAgentWake() {
	defer func() { _ = recover() }() // the driver runs here, and its panic must not end the service
	ctx, cancel := context.WithTimeout(context.Background(), wakeTimeout)
	defer cancel()
	if conn, err := p.db.Conn(ctx); err == nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}
