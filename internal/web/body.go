package web

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
)

// readBody reads to the end, which is what lets net/http notice a caller that hangs up.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refusef(http.StatusRequestEntityTooLarge, "too_large", "the body is over %d bytes: shorten it", maxBody)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, refusef(http.StatusRequestTimeout, "too_slow", "the request took over %v to arrive: send it at once", readTime)
	}
	if err != nil {
		return nil, invalidf("the body is cut short (%v): send it again", err)
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), nil
}

// badJSON rewords a complaint of package json, which speaks of Go's types.
func badJSON(body []byte, err error, example string) error {
	cause := err.Error()
	if broken, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		switch {
		case len(bytes.TrimSpace(body)) == 0:
			cause = "it is empty"
		case jsontext.Value(body[:broken.ByteOffset]).IsValid():
			cause = "more follows the object"
		default:
			cause = broken.Err.Error()
		}
	} else if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		switch field := string(wrong.JSONPointer); {
		case field == "":
			cause = "it is not an object"
		case errors.Is(err, json.ErrUnknownName):
			cause = fmt.Sprintf("unknown field %q", field[1:])
		default:
			cause = fmt.Sprintf("%q cannot be this %s", field[1:], kindName(wrong.JSONKind))
		}
	}
	return invalidf("cannot read the body (%.200s): send JSON such as %s", cause, example)
}

func kindName(kind jsontext.Kind) string {
	switch kind {
	case '"', '0':
		return kind.String()
	case '{':
		return "object"
	case '[':
		return "array"
	}
	return "value"
}
