package web

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/peer/peer"
)

// metrics is the peer's Meter. No metric has a label of its own, so the number
// of series does not depend on names or machines.
type metrics struct{ waits, holds prometheus.Histogram }

func newMetrics() *metrics {
	buckets := []float64{.0001, .0005, .001, .005, .025, .1, .5, 1, 5, 30, 120, 600, 3600}
	histogram := func(name, help string) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	return &metrics{
		waits: histogram("peer_wait_seconds", "Time from request to grant, of locks taken through this peer."),
		holds: histogram("peer_hold_seconds", "Time from grant to end, of locks taken through this peer."),
	}
}

func (m *metrics) Waited(d time.Duration) { m.waits.Observe(d.Seconds()) }
func (m *metrics) Held(d time.Duration)   { m.holds.Observe(d.Seconds()) }

func (m *metrics) handler(client *peer.Client) handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.waits, m.holds, statusCollector{client})
	// The answer is a few kilobytes, and a compressor would stay in memory.
	serve := promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
	return func(w http.ResponseWriter, r *http.Request) error {
		serve.ServeHTTP(w, r)
		return nil
	}
}

// statusCollector reads one Status for each scrape.
type statusCollector struct{ client *peer.Client }

func (c statusCollector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	s, err := c.client.Status(context.Background())
	emit := func(kind prometheus.ValueType, name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), kind, value)
	}
	gauge := func(name, help string, value int) { emit(prometheus.GaugeValue, name, help, float64(value)) }
	counter := func(name, help string, value uint64) { emit(prometheus.CounterValue, name, help, float64(value)) }

	quorum, voters := 0, len(s.Absent)
	if err == nil && s.Ready {
		quorum = 1
	}
	for _, member := range s.Members {
		if member.Voter {
			voters++
		}
	}
	gauge("peer_quorum", "1 while this peer can grant.", quorum)
	gauge("peer_members", "Machines in the view.", len(s.Members))
	gauge("peer_voters", "Voters, present or absent.", voters)
	gauge("peer_voters_absent", "Voters that are not in the view.", len(s.Absent))
	gauge("peer_warnings", "Warnings in this peer's status.", len(s.Warnings))
	emit(prometheus.GaugeValue, "peer_epoch", "Number of the view.", float64(s.Epoch))
	counter("peer_grants_total", "Holds granted through this peer.", s.Counters.Grants)
	counter("peer_lost_holds_total", "Holds that ended, or were told to stop, before their release.", s.Counters.LostHolds)
	counter("peer_packets_sent_total", "Packets sent to other peers.", s.Counters.PacketsSent)
	counter("peer_packets_received_total", "Packets received from other peers.", s.Counters.PacketsReceived)
	counter("peer_packets_dropped_total", "Packets that arrived and were thrown away.", s.Counters.PacketsDropped)
	counter("peer_retransmissions_total", "Times that unacknowledged data was sent again.", s.Counters.Retransmissions)
}
