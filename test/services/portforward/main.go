// Command portforward substitutes for kubectl port-forward, which needs a kubelet. Its arguments are a directory and then
// kubectl's. The directory's file POD_PORT holds the loopback address that plays that port of the pod, and each run
// leaves a file POD_PORT.PID there. Like kubectl, it ends when the pod refuses a connection.
package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// lifetime ends one that a failed test has left behind.
const lifetime = 10 * time.Minute

func main() {
	time.AfterFunc(lifetime, func() { os.Exit(1) })
	args := os.Args
	pod, port := strings.TrimPrefix(args[len(args)-2], "pod/"), strings.TrimPrefix(args[len(args)-1], ":")
	route := filepath.Join(args[1], pod+"_"+port)
	exitOnError(os.WriteFile(fmt.Sprint(route, ".", os.Getpid()), []byte(strings.Join(args[2:], " ")), 0o600))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	exitOnError(err)
	fmt.Printf("Forwarding from %s -> %s\n", listener.Addr(), port)
	for {
		local, err := listener.Accept()
		exitOnError(err)
		fmt.Println("Handling connection for", listener.Addr().(*net.TCPAddr).Port)
		address, _ := os.ReadFile(route)
		remote, err := net.Dial("tcp", string(address))
		if err != nil {
			exitOnError(fmt.Errorf("lost connection to pod"))
		}
		go copyAndClose(local, remote)
		go copyAndClose(remote, local)
	}
}

func copyAndClose(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	to.Close()
}

func exitOnError(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
