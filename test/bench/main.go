//go:build unix

// Command bench times `workbench top` beside its peers, as whole processes on the same inputs. Run it from the
// root of the repository:
//
//	go run ./test/bench
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/workbench/workbench/internal/units"
)

// comparison is one input, read by workbench and by a peer.
type comparison struct {
	name string
	// input is a file in the working directory. If hasSmallInput is set, there is also one of a tenth the size.
	input         string
	hasSmallInput bool
	peer          []string
	// speedGoal and memoryGoal are the goals, as multiples of the peer's. A memoryGoal of 0 is no goal.
	speedGoal, memoryGoal float64
}

var comparisons = []comparison{
	{"200,000 deep samples", "deep.pprof", true, []string{"pprof", "-top"}, 20, 0},
	{"the compiler's default.pgo", "default.pgo", false, []string{"pprof", "-top"}, 5, 0},
	{"20 MB trace", "service.trace", true, []string{"trace", "-pprof=sched"}, 15, 0.05},
	{"64 MiB goroutine dump", "goroutines.txt", true, []string{"gostackparse"}, 4, 0.5},
}

const keyBenchmarkName = "key to frame"

func main() {
	dir := flag.String("dir", filepath.Join(os.TempDir(), "workbench-bench"),
		"`directory` that keeps the inputs and peers between runs")
	runCount := flag.Int("runs", 3, "`number` of runs of each program, of which the median counts; 0 only prepares")
	filter := flag.String("only", "", "run only what has this `text` in its name, such as trace or key")
	generate := flag.String("generate", "", "write the named `input` to standard output, and exit")
	flag.Parse()
	log.SetFlags(0)
	var err error
	if *generate != "" {
		err = writeInput(*generate, os.Stdout)
	} else {
		err = runBenchmarks(*dir, *runCount, *filter)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func runBenchmarks(dir string, runCount int, filter string) error {
	if err := prepareInputs(dir); err != nil || runCount <= 0 {
		return err
	}
	if err := runComparisons(dir, runCount, filter); err != nil || !strings.Contains(keyBenchmarkName, filter) {
		return err
	}
	return runKeyBenchmarks()
}

func runComparisons(dir string, runCount int, filter string) error {
	fmt.Printf("%s, %s/%s, %d cores, median of %d\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH,
		runtime.NumCPU(), runCount)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "input\tworkbench top\tpeer\t\tspeed\tmemory\ta tenth of the input")
	for _, r := range comparisons {
		if !strings.Contains(r.name, filter) {
			continue
		}
		commands := [][]string{{"workbench", "top", r.input}, append(slices.Clone(r.peer), r.input)}
		if r.hasSmallInput {
			commands = append(commands, []string{"workbench", "top", tenthPrefix + r.input})
		}
		costs, err := measureCommands(dir, commands, runCount)
		if err != nil {
			return err
		}
		workbenchCost, peerCost := costs[0], costs[1]
		speed, memory := peerCost.time.Seconds()/workbenchCost.time.Seconds(), workbenchCost.memory/peerCost.memory
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.1fx%s\t%.2fx%s\t", r.name, workbenchCost, strings.Join(r.peer, " "),
			peerCost,
			speed, formatGoal(r.speedGoal, speed >= r.speedGoal), memory,
			formatGoal(r.memoryGoal, memory <= r.memoryGoal))
		if r.hasSmallInput {
			fmt.Fprint(table, costs[2])
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

// runKeyBenchmarks runs the screens' own benchmarks of the time from a key to a drawn frame. They have no peer.
func runKeyBenchmarks() error {
	fmt.Println()
	cmd := exec.Command("go", "test", "-p=1", "-run=^$", "-bench=FlameKeys|TimelineKeys", "-benchtime=5x",
		"./views/flame", "./views/timeline")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func formatGoal(goal float64, isMet bool) string {
	switch {
	case goal == 0:
		return ""
	case isMet:
		return fmt.Sprintf(" (goal %gx)", goal)
	}
	return fmt.Sprintf(" (MISSES %gx)", goal)
}

// cost is a process's wall time and peak resident bytes.
type cost struct {
	time   time.Duration
	memory float64
}

func (c cost) String() string {
	return units.FormatDuration(c.time) + ", " + units.Bytes.Format(c.memory)
}

// measureCommands interleaves the commands, so that a change in the machine's load affects them equally.
func measureCommands(dir string, commands [][]string, runCount int) ([]cost, error) {
	costsByCommand := make([][]cost, len(commands))
	for range runCount {
		for i, args := range commands {
			c, err := runOnce(dir, args)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", strings.Join(args, " "), err)
			}
			costsByCommand[i] = append(costsByCommand[i], c)
		}
	}
	medians := make([]cost, len(commands))
	for i, costs := range costsByCommand {
		slices.SortFunc(costs, func(a, b cost) int { return int(a.time - b.time) })
		medians[i] = costs[runCount/2]
	}
	return medians, nil
}

func runOnce(dir string, args []string) (cost, error) {
	cmd := exec.Command("./"+args[0], args[1:]...)
	cmd.Dir = dir
	startedAt := time.Now()
	if err := cmd.Run(); err != nil {
		return cost{}, err
	}
	c := cost{time.Since(startedAt), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)}
	if runtime.GOOS != "darwin" {
		c.memory *= 1024
	}
	return c, nil
}
