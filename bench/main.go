// Bench makes its own inputs, and times the command beside a copy and beside its peers:
//
//	go run ./bench            the targets; PIPELINE_ORACLES gives the peers, PIPELINE_CORPUS silero_vad
//	go run ./bench -wide      every command and stage on inputs of three sizes
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

var (
	wide   = flag.Bool("wide", false, "time every command and stage on inputs of three sizes")
	only   = flag.String("only", "", "a regular expression for the rows to run")
	keep   = flag.String("dir", "", "a folder that keeps the inputs between runs (default: a temporary one; needs 35 GB)")
	runs   = flag.Int("runs", 3, "how many runs each median is of")
	create = flag.String("make", "", "make this input and stop")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if *create != "" {
		check(makeInput(*create))
		return
	}
	b := &bench{dir: *keep, only: regexp.MustCompile(*only)}
	if b.dir == "" {
		b.dir = must(os.MkdirTemp("", "bench-"))
		defer os.RemoveAll(b.dir)
	}
	b.dir, b.peers = must(filepath.Abs(b.dir)), must(filepath.Abs("bench/peers.py"))
	build := exec.Command("go", "build", "-o", filepath.Join(b.dir, "bin", "pipeline"), "./cmd/pipeline")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	if *wide {
		b.scaling()
	} else {
		b.targets()
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func printRow(cells ...string) {
	for _, cell := range cells {
		fmt.Printf("| %s ", cell)
	}
	fmt.Println("|")
}
