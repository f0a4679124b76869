// Embed runs a pipeline file through the Go API:
//
//	go run ./examples/embed configs/quickstart.yaml
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pipeline/pipeline"
	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/plugins/onnx"
)

func main() {
	runner := pipeline.New(caffe.Format, onnx.Format)
	if len(os.Args) != 2 {
		log.Fatal("usage: embed FILE.yaml")
	}
	jobs, err := runner.Run(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for _, job := range jobs {
		if err := job.Diagnostics.Err(); err != nil {
			log.Fatalf("%s: %v", job.Input, err)
		}
		fmt.Println(job.Input, "->", job.Outputs)
	}
}
