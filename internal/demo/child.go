package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/workbench/workbench/internal/demo/shop"
)

// roleVariable is the environment variable that holds a child process's role.
const roleVariable = "SHOP_DEMO_ROLE"

type role string

const (
	serviceRole       role = "service"
	loadGeneratorRole role = "load generator"
)

// stopTimeout is how long a child has to exit before it is killed.
const stopTimeout = 5 * time.Second

// request is a line from parent to child. It goes over the pipe, so that no token shows in a process listing.
type request struct {
	Options
	LoadListen   string  // keeps the load's address the same across restarts
	LoadFraction float64 // the part of the scenario's load that this shop gets; 0 for all
	Supervised   bool    // the parent will start the shop again when it dies
	ShopURL      string  // tells the load generator to start
	Cgroup       string  // for the load generator to remove if the shop is killed
}

// reply is a child's response to a request.
type reply struct {
	URL      string
	LoadURL  string
	Upstream shop.Upstream
	Error    string
}

type child struct {
	cmd     *exec.Cmd
	input   io.Writer
	replies chan reply // closed when the child has exited
	stop    func()
}

// spawnChild starts a child and waits for its response to the first request.
func spawnChild(ctx context.Context, childRole role, first request) (*child, reply, error) {
	cmd := exec.Command(first.Executable, "demo", "--serve", first.Scenario)
	cmd.Env = append(os.Environ(), roleVariable+"="+string(childRole))
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return nil, reply{}, fmt.Errorf("start the demo's %s: %w", childRole, err)
	}
	c := &child{cmd: cmd, input: input, replies: make(chan reply, 1)}
	c.stop = sync.OnceFunc(func() {
		_ = input.Close()
		kill := time.AfterFunc(stopTimeout, func() { _ = cmd.Process.Kill() })
		defer kill.Stop()
		for range c.replies { // It closes when the child has exited.
		}
		_ = cmd.Wait() // The exit status of a stopped child is irrelevant.
	})
	go c.readReplies(output)
	response, err := c.sendRequest(ctx, first)
	if err != nil {
		c.stop()
		return nil, reply{}, err
	}
	return c, response, nil
}

func (c *child) readReplies(output io.Reader) {
	defer close(c.replies)
	for decoder := json.NewDecoder(output); ; {
		var response reply
		if decoder.Decode(&response) != nil {
			return
		}
		c.replies <- response
	}
}

var errChildExited = errors.New("a demo process exited unexpectedly")

func (c *child) sendRequest(ctx context.Context, message request) (reply, error) {
	if err := json.NewEncoder(c.input).Encode(message); err != nil {
		return reply{}, fmt.Errorf("%w: %w", errChildExited, err)
	}
	return c.receiveReply(ctx)
}

// receiveReply waits for the child's next reply, or its end.
func (c *child) receiveReply(ctx context.Context) (reply, error) {
	select {
	case <-ctx.Done():
		return reply{}, ctx.Err()
	case response, isOpen := <-c.replies:
		if !isOpen {
			return reply{}, errChildExited
		}
		if response.Error != "" {
			return reply{}, errors.New(response.Error)
		}
		return response, nil
	}
}

// parent is the child's end of the pipes.
type parent struct {
	requests *json.Decoder
	replies  *json.Encoder
}

func (p parent) receiveRequest() (message request, err error) {
	err = p.requests.Decode(&message)
	return message, err
}

func (p parent) sendReply(response reply) error { return p.replies.Encode(response) }

// cancelOnClose returns a context that is cancelled when the parent exits or closes the pipe.
func (p parent) cancelOnClose(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = p.receiveRequest()
	}()
	return ctx
}

func runChild(ctx context.Context, childRole role, stdout io.Writer) error {
	p := parent{json.NewDecoder(os.Stdin), json.NewEncoder(stdout)}
	first, err := p.receiveRequest()
	if err != nil {
		return fmt.Errorf("%s is set, but no demo started this process: %w", roleVariable, err)
	}
	if childRole == loadGeneratorRole {
		err = runLoadGenerator(ctx, first, p)
	} else {
		err = runService(p.cancelOnClose(ctx), first, p.sendReply)
	}
	if err != nil {
		_ = p.sendReply(reply{Error: err.Error()})
	}
	return err
}
