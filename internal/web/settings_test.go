package web

import (
	"maps"
	"strings"
	"testing"

	"github.com/peer/peer"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"7480": "127.0.0.1:7480", ":7480": ":7480", "[::1]:80": "[::1]:80", "localhost:80": "localhost:80",
		"localhost": "", "70000": "", "http://localhost:80": "", "::1": "", "": "",
	} {
		if got, err := ParseAddress(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestParseToken(t *testing.T) {
	for _, text := range []string{testToken, testToken + "\n", "\ufeff\r\n" + testToken + " \r\n\r\n"} {
		if token := must(ParseToken([]byte(text)))(t); !token.matches(testToken) || token.matches(testToken[1:]) {
			t.Errorf("%q is misread", text)
		}
	}
	for _, text := range []string{"", "short", testToken + "\n" + testToken, testToken + "é", strings.Repeat("x", maxToken+1)} {
		if _, err := ParseToken([]byte(text)); err == nil {
			t.Errorf("%q passes", text)
		}
	}
	must(ParseToken([]byte(peer.NewKey().Text())))(t)
}

func TestParseGroups(t *testing.T) {
	if got := must(ParseGroups("default, eu-1.a=3"))(t); !maps.Equal(got, Groups{"default": 1, "eu-1.a": 3}) {
		t.Errorf("got %v", got)
	}
	for _, text := range []string{"", "a,", "a=0", "a=", "a=x", "a=9999", "a/b", "a,a=2"} {
		if _, err := ParseGroups(text); err == nil {
			t.Errorf("%q passes", text)
		}
	}
}

func FuzzBodies(f *testing.F) {
	f.Add(`{"name": "x", "slots": 2, "wait_seconds": 0, "ttl_seconds": 1e-12}`)
	f.Add(`{"any": ["a", "b"], "shared": true}`)
	f.Add(`{"client_params": {"id": "a", "group": "default"}}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, body string) {
		wish, wishErr := parseWish([]byte(body))
		if wishErr == nil && (wish.ttl() < 0 || wish.ttl() > peer.MaxTTL || wish.Name == nil && wish.Any == nil && wish.All == nil) {
			t.Errorf("%+v passes", wish)
		}
		client, fleetErr := parseFleetClient([]byte(body))
		if fleetErr == nil && (peer.CheckName(client.name()+"/turn") != nil || strings.Count(client.name(), "/") != 1) {
			t.Errorf("%+v passes", client)
		}
		for _, err := range []error{wishErr, fleetErr} {
			if err != nil && asRefusal(err).status != 400 {
				t.Errorf("%v is not a bad request", err)
			}
		}
	})
}
