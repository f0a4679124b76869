// Command pipeline-plugin-newformat lets pipeline read and write .newformat files.
package main

import "github.com/pipeline/pipeline/sdk"

func main() { sdk.Serve(format) }
