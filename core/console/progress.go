package console

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
)

const redrawEvery = 100 * time.Millisecond

// Progress is a bar with jobs, bytes, rate and time left. It shows only on a terminal.
type Progress struct {
	// Jobs and Bytes are how many are done. Add to them from any goroutine.
	Jobs, Bytes atomic.Int64

	stop, stopped chan struct{}
}

// StartProgress shows the progress of a number of jobs until [Progress.Stop].
func (c *Console) StartProgress(jobs int) *Progress {
	p := &Progress{}
	if c.json || !isTerminal(c.out) || !c.Log.IsInfo() {
		return p
	}
	p.stop, p.stopped = make(chan struct{}), make(chan struct{})
	bar := progressbar.NewOptions(jobs, progressbar.OptionSetWriter(c.out), progressbar.OptionShowCount(),
		progressbar.OptionSetPredictTime(true), progressbar.OptionFullWidth(), progressbar.OptionClearOnFinish())
	go c.draw(p, bar)
	return p
}

// Shown reports whether there is a bar to see.
func (p *Progress) Shown() bool { return p.stop != nil }

// Stop removes the bar.
func (p *Progress) Stop() {
	if p.Shown() {
		close(p.stop)
		<-p.stopped
	}
}

func (c *Console) draw(p *Progress, bar *progressbar.ProgressBar) {
	defer close(p.stopped)
	start, ticker := time.Now(), time.NewTicker(redrawEvery)
	defer ticker.Stop()
	for {
		select {
		case <-p.stop:
			c.mu.Lock()
			defer c.mu.Unlock()
			c.bar = nil
			_ = bar.Clear()
			return
		case <-ticker.C:
			bytes := uint64(p.Bytes.Load())
			c.mu.Lock()
			c.bar = bar
			bar.Describe(fmt.Sprintf("%s, %s/s", humanize.Bytes(bytes), humanize.Bytes(uint64(float64(bytes)/time.Since(start).Seconds()))))
			_ = bar.Set64(p.Jobs.Load())
			c.mu.Unlock()
		}
	}
}
