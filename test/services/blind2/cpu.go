//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"example.com/services/blind1/platform"
)

// A regular expression is compiled per message: IBM/sarama 2662. Unbuffered writes: parca-dev/parca-agent 2321.
func startTopicConsumer() {
	platform.Route("/consume", consumeBatch)
	platform.Route("/symbols", writeSymbols)
}

func consumeBatch(_ context.Context, id int) error {
	for range 800 {
		if parseVersion("3.6.1") == nil {
			return fmt.Errorf("batch %d has an invalid version", id)
		}
	}
	return nil
}

func parseVersion(text string) []string {
	return regexp.MustCompile(`^(\d{1,3})\.(\d{1,3})\.(\d{1,3})(-[a-z]+)?$`).FindStringSubmatch(text)
}

func writeSymbols(context.Context, int) error {
	file, err := os.CreateTemp("", "symbols")
	if err != nil {
		return err
	}
	defer file.Close()
	err = os.Remove(file.Name())
	for address := uint64(0); address < 20000 && err == nil; address++ {
		err = binary.Write(file, binary.LittleEndian, address)
	}
	return err
}

// The password is hashed on every request: influxdata/influxdb 3157.
func startSeriesAPI() {
	runtime.GOMAXPROCS(1)
	platform.Route("/write", authenticateUser)
}

func authenticateUser(_ context.Context, id int) error {
	_, err := pbkdf2.Key(sha256.New, strconv.Itoa(id), make([]byte, 16), 300000, 32)
	return err
}

// An 8 MiB buffer is allocated before the response size is known: ethstorage/web3url-gateway 108.
func startContentGateway() { platform.Route("/content", relayContent) }

func relayContent(ctx context.Context, _ int) error {
	response, err := upstream.Open(ctx, "/")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.ReadAtLeast(response.Body, make([]byte, 8<<20), 1)
	return err
}

// Pooled buffers keep the heap at the memory limit: QuilibriumNetwork/monorepo 399.
func startGossipNode() {
	retainBuffers()
	debug.SetMemoryLimit(80 << 20)
	platform.Route("/gossip", encodeMessage)
}

var freeBuffers [][]byte

func retainBuffers() {
	for range 300000 {
		freeBuffers = append(freeBuffers, make([]byte, 240))
	}
}

func encodeMessage(_ context.Context, id int) error {
	_, err := io.Discard.Write(bytes.Repeat(freeBuffers[id%len(freeBuffers)], 1000))
	return err
}

// Every idle log has a short flush interval: hashicorp/nomad 14284.
func startLogRotator() {
	for range 2500 {
		go flushPeriodically(new(bytes.Buffer))
	}
}

func flushPeriodically(buffer *bytes.Buffer) {
	for range time.Tick(5 * time.Millisecond) {
		_, _ = buffer.WriteTo(io.Discard)
	}
}
