package main

import (
	"fmt"
	"strings"
	"time"

	"example.com/services/harness"
)

// nameScreening compares each customer with a watch list, for more customers than the cores can take.
var nameScreening = harness.Scenario{
	Start: func(string) {
		var list watchList
		for i := range 12000 {
			list = append(list, fmt.Sprintf("consolidated holdings %d limited", i*7919))
		}
		harness.Handle("/screen", func(id int) error {
			list.closest(fmt.Sprintf("continental trading company %d", id))
			return nil
		})
	},
	Load:   get("/screen", 250, 32),
	WarmUp: 2 * time.Second,
}

type watchList []string

func (l watchList) closest(name string) int {
	bestScore, row := len(name), make([]int, len(name)+1)
	for _, entry := range l {
		bestScore = min(bestScore, distance(entry, name, row))
	}
	return bestScore
}

func distance(a, b string, row []int) int {
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// reminders sleeps until the earliest reminder. A paused one stays overdue, so the sleep is always negative.
var reminders = harness.Scenario{
	Start: func(string) {
		book := agenda{{due: time.Now(), isPaused: true}}
		for i := range 8 {
			book = append(book, reminder{due: time.Now().Add(time.Duration(i) * time.Minute)})
		}
		go book.run()
	},
}

type reminder struct {
	due      time.Time
	isPaused bool
}

type agenda []reminder

func (a agenda) run() {
	for {
		time.Sleep(time.Until(a.advance(time.Now())))
	}
}

func (a agenda) advance(now time.Time) time.Time {
	next := now.Add(time.Hour)
	for i := range a {
		if !a[i].isPaused && a[i].due.Before(now) {
			a[i].due = now.Add(time.Hour)
		}
		if a[i].due.Before(next) {
			next = a[i].due
		}
	}
	return next
}

// statements builds text with +=, beside a heap full of pointers that each GC cycle must walk.
var statements = harness.Scenario{
	Start: func(string) {
		accounts := map[int]*account{}
		for i := range 100_000 {
			accounts[i] = &account{fmt.Sprint("holder ", i), strings.Fields(fmt.Sprint("retail eur ", i))}
		}
		harness.Handle("/statement", func(id int) error {
			accounts[id%len(accounts)].format(900)
			return nil
		})
	},
	Load:   get("/statement", 150, 16),
	WarmUp: 2 * time.Second,
}

type account struct {
	holder string
	tags   []string
}

func (a *account) format(entries int) string {
	text := a.holder
	for i := range entries {
		text += ";" + a.tags[i%len(a.tags)]
		text += ";card payment;settled;standing reference 0000-0000-0000\n"
	}
	return text
}

// gameRooms gives each idle player a 5 ms ticker to look for output.
var gameRooms = harness.Scenario{
	Start: func(string) {
		players := make([]player, 5000)
		for i := range players {
			players[i].outbox = make(chan int, 16)
			go players[i].attend()
		}
		harness.Handle("/move", func(id int) error {
			players[id%len(players)].outbox <- id
			return nil
		})
	},
	Load: get("/move", 20, 4),
}

type player struct {
	outbox   chan int
	lastSent int
}

func (p *player) attend() {
	var pending int
	for frame := time.NewTicker(5 * time.Millisecond); ; {
		select {
		case pending = <-p.outbox:
		case <-frame.C:
			p.lastSent = pending
		}
	}
}
