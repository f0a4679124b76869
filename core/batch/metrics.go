package batch

import (
	"io"
	"maps"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// gauge is one metric of the last run, by the values of one label if it has one.
type gauge struct {
	name, help, label string
	values            map[string]float64
}

// writeMetrics writes the summary for Prometheus's textfile collector.
func (s *Summary) writeMetrics(w io.Writer) error {
	failures := map[string]float64{}
	for code, c := range s.causes {
		failures[code] = float64(len(c.inputs))
	}
	for _, g := range []gauge{
		{"pipeline_jobs", "Jobs in the last run.", "status", map[string]float64{
			string(Done): float64(s.Done), string(Skipped): float64(s.Skipped),
			string(Failed): float64(s.Failed), "not_run": float64(s.NotRun),
		}},
		{"pipeline_failures", "Failed jobs in the last run, by their first error.", "code", failures},
		{"pipeline_stage_seconds", "Time in each stage, over all jobs of the last run.", "stage", s.stageSeconds},
		{"pipeline_run_seconds", "How long the last run took.", "", map[string]float64{"": s.Seconds}},
		{"pipeline_run_start_time_seconds", "When the last run started.", "", map[string]float64{"": float64(s.Started.Unix())}},
	} {
		if len(g.values) == 0 {
			continue
		}
		if _, err := expfmt.MetricFamilyToText(w, g.family(s.Pipeline)); err != nil {
			return err
		}
	}
	return nil
}

func (g gauge) family(pipeline string) *dto.MetricFamily {
	label := func(name, value string) *dto.LabelPair {
		return &dto.LabelPair{Name: &name, Value: new(strings.ToValidUTF8(value, "?"))}
	}
	family := &dto.MetricFamily{Name: &g.name, Help: &g.help, Type: dto.MetricType_GAUGE.Enum()}
	for _, key := range slices.Sorted(maps.Keys(g.values)) {
		metric := &dto.Metric{Label: []*dto.LabelPair{label("pipeline", pipeline)}, Gauge: &dto.Gauge{Value: new(g.values[key])}}
		if g.label != "" {
			metric.Label = append(metric.Label, label(g.label, key))
		}
		family.Metric = append(family.Metric, metric)
	}
	return family
}
