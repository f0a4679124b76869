package host

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"sync"
)

const (
	// maxLine is above the longest handshake, which holds a certificate.
	maxLine = 4 << 10
	// marker is a line that the host itself sends through a plugin's standard output.
	marker     = "\x00pipeline\x00"
	outputHint = "a plugin must print its own messages to standard error"
)

// output is a plugin's standard output, which is to hold the handshake and nothing else.
type output struct {
	first     chan string
	handshake func() string // waits for the first line

	mu       sync.Mutex // lets one marker travel at a time
	writeEnd io.Writer  // of the pipe, shared with the plugin
	marked   chan struct{}
	settled  chan struct{} // closed when text is set, or the pipe has ended
	text     string
}

func newOutput(writeEnd io.Writer) *output {
	o := &output{first: make(chan string, 1), writeEnd: writeEnd, marked: make(chan struct{}, 1), settled: make(chan struct{})}
	o.handshake = sync.OnceValue(func() string { return <-o.first })
	return o
}

// read drains the pipe to its end, so that a plugin never blocks on a print.
func (o *output) read(pipe io.Reader) {
	reader := bufio.NewReaderSize(pipe, maxLine)
	nextLine := func() string {
		for {
			line, err := reader.ReadSlice('\n')
			if text := strings.TrimSpace(string(line)); text != "" || err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				return text
			}
		}
	}
	o.first <- nextLine()
	line := nextLine()
	for ; line == marker; line = nextLine() {
		select {
		case o.marked <- struct{}{}:
		default: // no one sent it
		}
	}
	o.text = strings.TrimSuffix(line, marker)
	close(o.settled)
	_, _ = io.Copy(io.Discard, reader)
}

// stray returns the first line that the plugin has printed since its handshake, or "". Output and
// results travel apart, so it sends a marker after whatever is in the pipe, and waits for that.
func (o *output) stray() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, _ = io.WriteString(o.writeEnd, marker+"\n") // a pipe that has closed is soon settled
	select {
	case <-o.marked:
		return ""
	case <-o.settled:
		return o.text
	}
}
