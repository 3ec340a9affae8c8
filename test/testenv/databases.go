package testenv

import (
	"errors"
	"net"
	"os/exec"
	"strings"
)

// StartPostgreSQL starts an empty server. Its URL is a connection string.
func StartPostgreSQL(t TB) *Process {
	t.Helper()
	dir := createTempDir(t)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := newServerCommand(t, dir, name, args...)
		failOnError(t, "drop root privileges for PostgreSQL", dropRoot(cmd))
		return cmd
	}
	initdb := command("initdb", "-D", "data", "-U", "postgres", "--auth=trust", "--no-sync", "--no-locale", "-E",
		"UTF8")
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	address := FindFreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	server := startServer(t, command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "",
		"-c", "fsync=off", "-c", "max_connections=300", "-c", "jit=off"))
	server.URL = "postgres://postgres@" + address + "/postgres?sslmode=disable"
	server.waitForLog(t, "PostgreSQL", "ready to accept connections")
	return server
}

// StartRedis starts an empty server that saves nothing. Its URL is redis://host:port.
func StartRedis(t TB) *Process {
	t.Helper()
	address := FindFreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	server := startServer(t,
		newServerCommand(t, createTempDir(t), "redis-server", "--bind", host, "--port", port, "--save", ""))
	server.URL = "redis://" + address
	server.waitForLog(t, "Redis", "Ready to accept connections")
	return server
}

func (p *Process) waitForLog(t TB, name, phrase string) {
	t.Helper()
	p.waitUntilReady(t, name, func() error {
		if !strings.Contains(p.Log(), phrase) {
			return errors.New("server log does not contain " + phrase)
		}
		return nil
	})
}
