package harness

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// child is this program in another role. It ends when its input closes, as it does when this process dies.
type child struct {
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Reader
}

// children keeps the pipes reachable: the GC would close them.
var children = map[string]*child{}

func spawnChild(role string, env ...string) *child {
	self, err := os.Executable()
	ExitOnError(err)
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(append(os.Environ(), "SERVICE_ROLE="+role, "SERVICE_ATTACHED=1"), env...)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	ExitOnError(err)
	output, err := cmd.StdoutPipe()
	ExitOnError(err)
	ExitOnError(cmd.Start())
	children[role] = &child{cmd, input, bufio.NewReader(output)}
	return children[role]
}

func (c *child) readLine() string {
	line, err := c.output.ReadString('\n')
	ExitOnError(err)
	return strings.TrimSpace(line)
}

func superviseService() {
	const restartDelay = 700 * time.Millisecond
	service := spawnChild("service")
	url := service.readLine()
	fmt.Println(url)
	for {
		_ = service.cmd.Wait()
		time.Sleep(restartDelay)
		service = spawnChild("service", "SERVICE_LISTEN="+strings.TrimPrefix(url, "http://"))
	}
}
