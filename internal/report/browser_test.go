//go:build integration && unix

package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/test/testenv"
)

// browser drives one page of headless Chromium over its DevTools pipe.
type browser struct {
	t             *testing.T
	commands      *os.File
	replies       *bufio.Reader
	session       string
	lastCommandID int
	// loading is the URL of the newest document, and loaded that of the newest to have finished.
	loading, loaded string
	// requests holds the URLs that the page has requested, and consoleErrors its errors.
	requests, consoleErrors []string
}

func startBrowser(t *testing.T) *browser {
	childCommands, commands, _ := os.Pipe()
	replies, childReplies, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	profile, err := os.MkdirTemp("", "chromium")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(testenv.FindTool(t, "chromium"), "--headless", "--remote-debugging-pipe",
		"--user-data-dir="+profile, "--disable-gpu",
		"--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{childCommands, childReplies}, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	childCommands.Close()
	childReplies.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		commands.Close()
		replies.Close()
		// Child processes may still be writing as they exit, which would fail t.TempDir's cleanup.
		os.RemoveAll(profile)
	})
	_ = replies.SetReadDeadline(time.Now().Add(4 * time.Minute))
	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	page := b.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", `{"targetId":%q,"flatten":true}`, page).SessionID
	for _, domain := range []string{"Page", "Network", "Runtime", "Log"} {
		b.call(domain+".enable", "{}")
	}
	return b
}

type reply struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value json.RawMessage }
	ExceptionDetails    json.RawMessage
}

func (b *browser) call(method, params string, args ...any) reply {
	b.t.Helper()
	b.lastCommandID++
	session := ""
	if b.session != "" {
		session = fmt.Sprintf(`"sessionId":%q,`, b.session)
	}
	fmt.Fprintf(b.commands, `{"id":%d,%s"method":%q,"params":%s}`+"\x00", b.lastCommandID, session, method,
		fmt.Sprintf(params, args...))
	for {
		if id, result := b.receive(); id == b.lastCommandID {
			return result
		}
	}
}

func (b *browser) receive() (id int, result reply) {
	b.t.Helper()
	text, err := b.replies.ReadBytes(0)
	if err != nil {
		b.t.Fatalf("reading from Chromium: %v", err)
	}
	var message struct {
		ID     int
		Method string
		Result reply
		Error  json.RawMessage
		Params struct{ Request, Frame struct{ URL string } }
	}
	if err := json.Unmarshal(text[:len(text)-1], &message); err != nil || message.Error != nil ||
		message.Result.ExceptionDetails != nil {
		b.t.Fatalf("%v: %.500s", err, text)
	}
	switch message.Method {
	case "Page.frameNavigated":
		b.loading = message.Params.Frame.URL
	case "Page.loadEventFired":
		b.loaded = b.loading
	case "Network.requestWillBeSent":
		b.requests = append(b.requests, message.Params.Request.URL)
	case "Runtime.exceptionThrown", "Log.entryAdded":
		b.consoleErrors = append(b.consoleErrors, string(text))
	}
	return message.ID, message.Result
}

func (b *browser) open(inc *incident.Incident) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "report.html")
	if err := os.WriteFile(path, []byte(renderReport(b.t, inc, Options{Format: HTML})), 0o600); err != nil {
		b.t.Fatal(err)
	}
	b.call("Page.navigate", `{"url":%q}`, "file://"+path)
	for b.loaded != "file://"+path {
		b.receive()
	}
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	quotedData, _ := json.Marshal(expression)
	return strings.Trim(string(b.call("Runtime.evaluate", `{"expression":%s,"returnByValue":true}`,
		quotedData).Result.Value), `"`)
}

func (b *browser) assertEvaluates(expression, expected string) {
	b.t.Helper()
	if actual := b.eval(expression); actual != expected {
		b.t.Errorf("%s\n got %q\nexpected %q", expression, actual, expected)
	}
}

func TestPageInChromium(t *testing.T) {
	const frames = `all(".shown .frames div").map(f => f.textContent + " " + f.style.width).join()`
	const background = `getComputedStyle(document.body).backgroundColor`
	b := startBrowser(t)
	b.call("Emulation.setDeviceMetricsOverride", `{"width":1200,"height":800,"deviceScaleFactor":1,"mobile":false}`)
	b.open(benignInput.buildIncident(t))

	b.assertEvaluates(`all("[aria-selected=true]")[0].textContent`, "Goroutines")
	b.assertEvaluates(frames, "all: 40 100%,main.serve 100%,main.render 25%,main.saveOrder 75%,runtime.gopark 75%")
	b.assertEvaluates(`all(".culprit")[0].click();`+frames,
		"all: 40 100%,main.serve 100%,main.saveOrder 100%,runtime.gopark 100%")
	b.assertEvaluates(`dispatchEvent(new KeyboardEvent("keydown", {key: "Escape"})); all(".shown .frames div").length`,
		"5")
	for query, expected := range map[string]string{"RENDER": "25.0% match", "saveOrder|gopark": "75.0% match",
		"(*": "no match"} {
		b.assertEvaluates(fmt.Sprintf(`search.value = %q; search.dispatchEvent(new Event("input")); matched.textContent`, query), expected)
	}
	b.assertEvaluates(`all("[role=tab]")[1].click(); all(".shown .frames div")[0].textContent`, "all: 40 ns")
	b.assertEvaluates(`{ const plot = all(".plot")[0]; plot.dispatchEvent(new PointerEvent("pointermove", {clientX: plot.getBoundingClientRect().left})) }
		all(".chart small")[1].textContent`, "at 12:00:00")

	b.call("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":"dark"}]}`)
	b.assertEvaluates(background, "rgb(15, 17, 21)")
	b.assertEvaluates(`theme.click();`+background, "rgb(245, 246, 248)")
	if pdf := b.call("Page.printToPDF", "{}").Data; !strings.HasPrefix(string(pdf), "%PDF") {
		t.Errorf("printing gave %.20q", pdf)
	}
	b.assertEvaluates(`all(".frames").every(box => box.children.length > 0)`, "true")

	b.call("Emulation.setDeviceMetricsOverride", `{"width":390,"height":800,"deviceScaleFactor":1,"mobile":false}`)
	b.open(maliciousInput.buildFleet(t, 2))
	b.assertEvaluates(`document.documentElement.scrollWidth <= innerWidth`, "true")
	b.assertEvaluates(`all(".frames div").forEach(f => f.dispatchEvent(new PointerEvent("pointermove", {bubbles: true}))); [window.owned, all("img").length, all("script").length].join()`, ",0,2")
	b.assertEvaluates(`all(".culprit")[0].node.function.name.includes("</script><script>")`, "true")

	for _, url := range b.requests {
		if !strings.HasSuffix(url, "/report.html") && url != "data:," {
			t.Errorf("the page fetched %s", url)
		}
	}
	if len(b.requests) == 0 || len(b.consoleErrors) > 0 {
		t.Errorf("%d requests; errors: %s", len(b.requests), b.consoleErrors)
	}
}
