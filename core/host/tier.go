package host

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// tier is plugins of equal standing. Its lists are set when loaded is closed.
type tier struct {
	loaded  chan struct{}
	working []*Plugin
	broken  []Found
}

// loadTier asks all plugins at once, in the background, to describe themselves. The work belongs
// to no caller, so one that gives up does not spoil it for the next.
func loadTier(plugins []*Plugin) *tier {
	t := &tier{loaded: make(chan struct{})}
	go func() {
		defer close(t.loaded)
		faults := make([]error, len(plugins))
		var group sync.WaitGroup
		for i, p := range plugins {
			if !p.builtin() {
				group.Go(func() { faults[i] = p.describe() })
			}
		}
		group.Wait()
		for i, p := range plugins {
			if faults[i] != nil {
				t.broken = append(t.broken, Found{Path: p.file.Path, Err: faults[i]})
			} else {
				t.working = append(t.working, p)
			}
		}
	}()
	return t
}

func (t *tier) wait(ctx context.Context) error {
	select {
	case <-t.loaded:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// describe starts a third-party plugin and sets its description.
func (p *Plugin) describe() error {
	proc := p.shared()
	if err := proc.await(p.host.ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(p.host.ctx, p.host.patience.start)
	defer cancel()
	description, err := proc.client.Describe(ctx, &pluginpb.DescribeRequest{})
	if err != nil {
		err = fmt.Errorf("its Describe call failed: %s", rpcMessage(err))
	} else {
		err = checkDescription(description)
	}
	if err != nil {
		proc.kill(err.Error())
		return proc.startFault(err)
	}
	p.Description = description
	return nil
}

// ValidName reports whether a format may have the name.
func ValidName(name string) bool {
	return regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`).MatchString(name)
}

// checkDescription refuses what would mislead the runtime about which files a plugin reads and writes.
func checkDescription(d *pluginpb.Description) error {
	if !ValidName(d.GetName()) {
		return fmt.Errorf("its name %q is not made of lower-case letters, digits, - and _", d.GetName())
	}
	var faults []error
	extension := regexp.MustCompile(`^(\.[a-z0-9_+-]+)+$`)
	for _, t := range d.GetFileTypes() {
		for _, e := range append([]string{t.GetExtension()}, t.GetCompanions()...) {
			if !extension.MatchString(e) {
				faults = append(faults, fmt.Errorf("its extension %q is not a dot followed by lower-case letters and digits", e))
			}
		}
	}
	return errors.Join(faults...)
}

// clash is an error if another plugin has the same name as p.
func clash(p *Plugin, others []*Plugin) error {
	for _, other := range others {
		if other != p && other.Description.GetName() == p.Description.GetName() {
			return diag.Errorf("plugin.clash", "two plugins are named %q: %s and %s", p.Description.GetName(), p.origin(), other.origin()).
				WithHint("remove one, or give it another name")
		}
	}
	return nil
}
