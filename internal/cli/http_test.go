package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peer/peer"
)

// serveHTTP starts the machine's peer again with HTTP on, and a token in http.token.
func (m *machine) serveHTTP(flags ...string) (url, token string) {
	m.t.Helper()
	m.up.signal(syscall.SIGTERM)
	m.up.exits(0)
	token = m.ok("keygen")
	if err := os.WriteFile(filepath.Join(m.dir, "http.token"), []byte(token+"\n"), 0o600); err != nil {
		m.t.Fatal(err)
	}
	m.up = m.start(append([]string{"up", "--http", "0", "--http-token-file", "http.token"}, flags...)...)
	m.up.prints(&m.up.stderr, "url=http://127.0.0.1:")
	m.ok("status", "--wait", testLimit.String())
	return regexp.MustCompile(`http://[0-9.:]+`).FindString(m.up.stderr.String()), token
}

func post(t *testing.T, url, body, header, value string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), "POST", url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set(header, value)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s %v", response.Status, text, err)
	}
	return string(text)
}

func TestHTTPManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/http.md")
	if err != nil {
		t.Fatal(err)
	}
	m := startCluster(t, 1)[0]
	url, _ := m.serveHTTP("--fleetlock")
	for language, example := range map[string]struct {
		command []string
		prints  string
	}{
		"sh":     {[]string{"sh", "-ec"}, `^token \d+, safe for [\d.]+ s\n{"id"`},
		"python": {[]string{"python3", "-c"}, `^(page \d token \d+ must be done in [\d.]+\n){3}$`},
	} {
		_, rest, _ := strings.Cut(string(manual), "```"+language+"\n")
		script, _, _ := strings.Cut(rest, "```")
		cmd := exec.CommandContext(t.Context(), example.command[0], example.command[1], script)
		cmd.Dir, cmd.Env = m.dir, append(os.Environ(), "PEER_URL="+url, "no_proxy=*")
		out, err := cmd.CombinedOutput()
		if err != nil || !regexp.MustCompile(example.prints).Match(out) || strings.Count(script, "\n") > 10 {
			t.Errorf("the %s example is too long, or ends with %v:\n%s", language, err, out)
		}
		m.ok("lock", "-n", "printer", "true")
	}
	post(t, url+"/v1/pre-reboot", `{"client_params": {"id": "node-1", "group": "default"}}`, "fleet-lock-protocol", "true")
	mustContain(t, m.ok("locks", "fleetlock/*"), "fleetlock/default", "reboot of node-1")
}

func TestHTTPDeadlineOutlastsThePeer(t *testing.T) {
	t.Parallel()
	// To the others, a paused peer is one that is cut off.
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			ms := startCluster(t, 3)
			url, token := ms[0].serveHTTP()
			other, err := peer.Dial(t.Context(), filepath.Join(ms[1].dir, "sock"))
			if err != nil {
				t.Fatal(err)
			}
			defer other.Close()

			early := make(chan error)
			for _, ttl := range []int{4, 0} {
				name, sent := fmt.Sprint("ttl", ttl), time.Now()
				told := decode[struct {
					Waited peer.Seconds `json:"waited_seconds"`
					Valid  peer.Seconds `json:"valid_seconds"`
				}](t, post(t, url+"/v1/holds", fmt.Sprintf(`{"name": %q, "ttl_seconds": %d}`, name, ttl), "Authorization", "Bearer "+token))
				go func() {
					_, err := other.Lock(t.Context(), name)
					if left := time.Until(sent.Add((told.Waited + told.Valid).Duration())); err == nil && left > 0 {
						err = fmt.Errorf("%s was granted again %v before its caller's deadline", name, left)
					}
					early <- err
				}()
			}
			ms[0].up.signal(signal)
			for range 2 {
				if err := <-early; err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestHTTPFlags(t *testing.T) {
	t.Parallel()
	key := peer.NewKey().Text()
	m := newMachine(t).with("PEER_KEY=" + key)
	for name, text := range map[string]string{"cluster.key": key, "short": "secret"} {
		if err := os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for flags, cause := range map[string]string{
		"--http localhost":                          "give a port",
		"--fleetlock":                               "without --http",
		"--http 0 --fleetlock-groups a=1":           "without --fleetlock",
		"--http 0 --fleetlock --fleetlock-groups =": "cannot name a group",
		"--http 0 --http-token-file missing":        "no such file",
		"--http 0 --http-token-file short":          "a token is one word",
		"--http 0 --http-token-file cluster.key":    "this is the cluster key",
	} {
		m.fails(exitUsage, cause, strings.Fields("up "+flags)...)
	}
	url, _ := startCluster(t, 1)[0].serveHTTP()
	m.with("PEER_HTTP="+strings.TrimPrefix(url, "http://")).fails(exitUsage, "address already in use", "up")
}
