package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

type bench struct {
	dir, peers string
	only       *regexp.Regexp
}

// cost is the wall time of a command, and the memory of its largest process.
type cost struct {
	seconds float64
	mib     int64
}

func (c cost) String() string {
	if c.seconds == 0 {
		return ""
	}
	return fmt.Sprintf("%.3g s, %d MiB", c.seconds, c.mib)
}

// need makes the inputs that commands name as in/NAME. Another process does it, because a child's
// peak memory starts from its parent's.
func (b *bench) need(commands ...string) {
	for _, match := range regexp.MustCompile(`\bin/([\w-]+)`).FindAllStringSubmatch(strings.Join(commands, " "), -1) {
		if _, err := os.Stat(filepath.Join(b.dir, "in", match[1]+".made")); err != nil {
			check(os.MkdirAll(filepath.Join(b.dir, "in"), 0o777))
			must(b.run(fmt.Sprintf("cd in && %q -make %s && touch %[2]s.made", must(os.Executable()), match[1])))
		}
	}
}

// run runs a shell command in the bench's folder.
func (b *bench) run(command string) (cost, error) {
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir = b.dir
	cmd.Env = append(os.Environ(), "PATH="+filepath.Join(b.dir, "bin")+":"+os.Getenv("PATH"), "PIPELINE_STATE="+filepath.Join(b.dir, "out", ".state"),
		"PIPELINE_LOG_LEVEL=error", "PEER="+filepath.Join(os.Getenv("PIPELINE_ORACLES"), "onnx", "bin", "python")+" "+b.peers)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return cost{}, fmt.Errorf("%s: %w: %.500s", command, err, stderr.String())
	}
	return cost{time.Since(start).Seconds(), peakMiB(cmd.ProcessState)}, nil
}

// measure returns the median cost of each command, which may be empty. They take turns, so that
// they meet the same machine. Each run starts with its inputs cached, an empty folder out, and setup done.
func (b *bench) measure(setup string, commands ...string) ([]cost, error) {
	b.need(append(commands, setup)...)
	samples := make([][]cost, len(commands))
	for round := range *runs + 1 {
		for i, command := range commands {
			if command == "" || round == 0 && i > 0 {
				continue
			}
			must(b.run("rm -rf out && mkdir out && " + cmp.Or(setup, "true") + " && sync"))
			c, err := b.run(command)
			if err != nil {
				return nil, err
			}
			if round > 0 { // the first fills the cache
				samples[i] = append(samples[i], c)
			}
		}
	}
	medians := make([]cost, len(commands))
	for i, costs := range samples {
		if slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.seconds, b.seconds) }); len(costs) > 0 {
			medians[i] = costs[len(costs)/2]
		}
	}
	return medians, nil
}
