package web

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/peer/peer"
)

func TestReportsAndLeaderCheck(t *testing.T) {
	t.Parallel()
	ms, ctx := startCluster(t, "low", "high"), timely(t)
	low, high := ms[0], ms[1]
	if s := decode[peer.Status](low.get("/v1/status", noToken)); s.Name != "low" || s.Coordinator != "high" || len(s.Members) != 2 {
		t.Errorf("status is %+v", s)
	}
	low.get("/healthz", noToken).is(200)
	must(high.Lock(ctx, "a/1", peer.Note("<b>")))(t)
	must(high.Lock(ctx, "b"))(t)
	if l := decode[peer.Listing](low.get("/v1/locks?pattern=a/*")); len(l.Locks) != 1 || l.Locks[0].Holders[0].Note != "<b>" {
		t.Errorf("listing is %+v", l)
	}

	low.get("/v1/leader/db/main").refused(404, "no_leader")
	low.get("/healthz/leader/db/main", noToken).refused(503, "not_leader")
	first := must(low.Campaign(ctx, "db/main", peer.Value("10.0.0.1")))(t)
	low.get("/healthz/leader/db/main", noToken).is(200)
	high.get("/healthz/leader/db/main").refused(503, "not_leader")
	if p := decode[peer.Party](high.get("/v1/leader/db%2Fmain")); p.Machine != "low" || p.Value != "10.0.0.1" || p.Fence != first.Fence() {
		t.Errorf("the leader is %+v", p)
	}

	// While a deposed leader stops, neither takes traffic.
	go high.Campaign(ctx, "db/main") //nolint:errcheck // the check below shows its success
	<-first.Context().Done()
	low.get("/healthz/leader/db/main").refused(503, "not_leader")
	_ = first.Release()
	eventually(t, "the higher rank leads", func() bool { return high.get("/healthz/leader/db/main").StatusCode == 200 })
}

func TestWithoutQuorum(t *testing.T) {
	t.Parallel()
	m := newMachine(t, peer.NewKey(), "m1", 3).start()
	m.get("/healthz").refused(503, "no_quorum")
	m.get("/v1/status").is(200, `"ready":false`)
	m.get("/v1/locks").refused(503, "no_quorum")
	m.get("/metrics").is(200, "peer_quorum 0")
	m.take(`{"name": "x", "wait_seconds": 0}`).refused(503, "no_quorum")
	m.take(`{"name": "x", "wait_seconds": 0.2}`).refused(503, "no_quorum")
}

func TestEventStream(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	response := must(http.DefaultClient.Do(m.request(timely(t), "GET", "/v1/events?pattern=a*", "")))(t)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	expect := func(want peer.EventType, name string) {
		t.Helper()
		for lines.Scan() {
			if data, found := strings.CutPrefix(lines.Text(), "data: "); found {
				var e peer.Event
				if check(t, json.Unmarshal([]byte(data), &e)); e.Type != want || e.Name != name {
					t.Fatalf("want %s %q, got %s", want, name, data)
				}
				return
			}
		}
		t.Fatal("the stream ended: ", lines.Err())
	}
	expect(peer.EventState, "")
	must(m.Lock(timely(t), "other"))(t)
	check(t, must(m.Lock(timely(t), "a\n\ndata: x"))(t).Release())
	expect(peer.EventGrant, "a\n\ndata: x")
	expect(peer.EventRelease, "a\n\ndata: x")

	m.Client.Close()
	for lines.Scan() && lines.Text() != "event: end" {
	}
	if !lines.Scan() || !strings.Contains(lines.Text(), `"stopping"`) {
		t.Errorf("the stream ended with %q", lines.Text())
	}
}

func TestStreamsAreBounded(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	ctx, cancel := context.WithCancel(timely(t))
	defer cancel()
	for range maxStreams {
		response := must(http.DefaultClient.Do(m.request(ctx, "GET", "/v1/events", "")))(t)
		defer response.Body.Close()
	}
	m.get("/v1/events").refused(429, "limit")
	cancel()
	eventually(t, "there is room again", func() bool { return m.call("HEAD", "/v1/events", "").StatusCode == 200 })
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	for i := range 3 {
		check(t, must(m.Lock(timely(t), fmt.Sprint("name", i)))(t).Release())
	}
	must(m.Lock(timely(t), "kept"))(t)
	must(m.Campaign(timely(t), "led"))(t)
	text := m.get("/metrics", noToken).is(200, "peer_quorum 1\n", "peer_members 1\n", "peer_voters 1\n", "peer_grants_total 5\n",
		"peer_lost_holds_total 0\n", "peer_wait_seconds_count 4\n", "peer_hold_seconds_count 3\n").body
	manual := string(must(os.ReadFile("../../docs/http.md"))(t))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	for name, family := range must(parser.TextToMetricFamilies(strings.NewReader(text)))(t) {
		if !strings.HasPrefix(name, "peer_") || len(family.GetMetric()) != 1 || !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("%s is misnamed, has labels, or is not in the manual", name)
		}
	}
}

func TestWritesNeedTheToken(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	held := decode[terms](m.take(`{"name": "x"}`))
	for _, header := range []string{noToken, "Authorization: Bearer " + testToken + "x", "Authorization: Basic " + testToken} {
		m.call("POST", "/v1/holds", `{"name": "y"}`, header).refused(401, "unauthorized")
		m.call("POST", "/v1/holds/"+held.ID+"/renew", "", header).refused(401, "unauthorized")
		m.call("DELETE", "/v1/holds/"+held.ID, "", header).refused(401, "unauthorized")
	}
	m.release(held).is(204)

	bare := m.serving(Config{}, "127.0.0.1")
	bare.take(`{"name": "y"}`).refused(403, "no_token")
	bare.call("POST", "/v1/holds", `{"name": "y"}`, "Authorization: Bearer ").refused(403, "no_token")
	bare.fleet("pre-reboot", "a", "default").refused(404, "fleetlock_off")
}

// claimedAddress lets a test stay on loopback while the server believes otherwise.
type claimedAddress struct {
	net.Listener
	ip string
}

func (l claimedAddress) Addr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(l.ip)} }

// serving is the same peer behind a second server, which takes itself to listen on ip.
func (m *machine) serving(config Config, ip string) *machine {
	s := &Server{config: config, listener: claimedAddress{ip: ip}, metrics: newMetrics()}
	server := httptest.NewServer(s.routes(m.Client, newRecorder(m.Watch)))
	m.tb.Cleanup(server.Close)
	other := *m
	other.url = server.URL
	return &other
}

func TestReadsNeedTheTokenOffLoopback(t *testing.T) {
	t.Parallel()
	alone := startAlone(t)
	must(alone.Campaign(timely(t), "x"))(t)
	for _, ip := range []string{"0.0.0.0", "::", "192.0.2.1"} {
		m := alone.serving(alone.web, ip)
		for _, path := range []string{"/v1/status", "/v1/locks", "/v1/leader/x", "/v1/timeline", "/v1/events", "/metrics"} {
			m.get(path, noToken).refused(401, "unauthorized")
			m.call("HEAD", path, "").is(200)
		}
		for _, path := range []string{"/", "/page/main.js", "/healthz", "/healthz/leader/x"} {
			m.get(path, noToken).is(200)
		}
	}
}

func TestOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	for _, host := range []string{"localhost:80", "LOCALHOST.", "[::1]:80", "192.0.2.1", "peer.example:8080", must(os.Hostname())(t)} {
		m.get("/v1/status", noToken, "Host: "+host).is(200)
	}
	for _, host := range []string{"other.example", "localhost.other.example:80", "127.0.0.1.other.example"} {
		m.get("/v1/status", noToken, "Host: "+host).refused(403, "unknown_host", "--http-host")
		m.fleet("pre-reboot", "a", "default", "Host: "+host).refused(403, "unknown_host")
		m.get("/metrics", "Host: "+host).is(200)
	}
	for _, header := range []string{"Origin: http://other.example", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"} {
		m.call("POST", "/v1/holds", `{"name": "x"}`, header).refused(403, "cross_origin")
		m.fleet("pre-reboot", "a", "default", header).refused(403, "cross_origin")
	}
	m.get("/v1/events", "Sec-Fetch-Site: cross-site").refused(403, "cross_origin")
	header := m.get("/", "Sec-Fetch-Site: cross-site", "Origin: http://other.example").is(200).Header
	if header.Get("Access-Control-Allow-Origin") != "" || !strings.Contains(header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the page has the headers %v", header)
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	for body, cause := range map[string]string{
		``:                                    "it is empty",
		`{"name": "x"`:                        "unexpected EOF",
		`["x"]`:                               "not an object",
		`{"name": "x"} {}`:                    "more follows",
		`{"name": "x", "name": "y"}`:          "duplicate",
		`{"name": "\ud800"}`:                  "surrogate",
		`{"name": "x", "ttl": 3}`:             "unknown field",
		`{"name": "x", "slots": "3"}`:         "cannot be this string",
		`{}`:                                  "exactly one",
		`{"name": "x", "any": ["y"]}`:         "exactly one",
		`{"name": ""}`:                        "a name is empty",
		`{"all": []}`:                         "0 names",
		"{\"name\": \"\xff\"}":                "UTF-8",
		`{"name": "x", "slots": 0}`:           "0 slots",
		`{"name": "x", "wait_seconds": -1}`:   "wait_seconds",
		`{"name": "x", "ttl_seconds": 1e30}`:  "ttl_seconds",
		`{"name": "x", "ttl_seconds": 0.001}`: "below this peer's lease",
	} {
		m.take(body).refused(400, "invalid", cause)
	}
	m.take(strings.Repeat(" ", maxBody+1)).refused(413, "too_large")
	m.get("/v1/locks?pattern=[").refused(400, "invalid")
	m.get("/v1/events?messages=maybe").refused(400, "invalid", "maybe")
	m.get("/v1/leader/").refused(400, "invalid")
	m.get("/v1/holds").refused(405, "wrong_method", "use POST")
	m.get("/v2").refused(404, "not_found")
	m.get("/page/..%2Fserver.go").refused(404, "not_found")
}

func TestSlowRequestIsCutOffButLongWaitIsNot(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	held := must(m.Lock(timely(t), "x", peer.TTL(testLimit)))(t)
	waiter := make(chan reply, 1)
	go func() { waiter <- m.take(`{"name": "x"}`) }()
	eventually(t, "it waits", func() bool { return len(m.listed("x").Waiters) == 1 })

	conn := must(net.Dial("tcp", m.server.Address().String()))(t)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/holds HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: 9\r\n\r\n{", testToken)
	if got := string(must(io.ReadAll(conn))(t)); !strings.HasPrefix(got, "HTTP/1.1 408") {
		t.Errorf("got %s", got)
	}
	check(t, held.Release())
	if told := decode[terms](<-waiter); told.Waited.Duration() < readTime*9/10 {
		t.Errorf("told %+v after a wait of over %v", told, readTime)
	}
}
