package http1

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

func appendStatusLine(b []byte, minor, status int, reason string) []byte {
	b = append(append(b, "HTTP/1."...), "01"[minor], ' ')
	b = append(strconv.AppendInt(b, int64(status), 10), ' ')
	if reason == "" {
		reason = http.StatusText(status)
	}
	return append(append(b, reason...), "\r\n"...)
}

// statedFraming is what a handler's header says of its framing. The writer has the last word on that.
type statedFraming struct {
	length int64 // -1 if none
	closes bool
}

// appendHeader adds all lines but those that frame the message.
func appendHeader(b []byte, h http.Header, status int) ([]byte, statedFraming) {
	stated, isDated := statedFraming{length: -1}, status < http.StatusOK
	for name, values := range h {
		switch name {
		case "Content-Length":
			if len(values) > 0 && HasBody(status) {
				if n, err := strconv.ParseUint(values[0], 10, 63); err == nil {
					stated.length = int64(n)
				}
			}
		case "Connection":
			stated.closes = httpguts.HeaderValuesContainsToken(values, "close")
		case "Date":
			isDated = true
		}
		if len(values) > 0 && !isFraming(name, status) {
			b = appendLines(b, name, values)
		}
	}
	if !isDated {
		b = append(time.Now().UTC().AppendFormat(append(b, "Date: "...), http.TimeFormat), "\r\n"...)
	}
	return b, stated
}

// isFraming reports whether a header is the writer's to give or to leave out.
func isFraming(name string, status int) bool {
	switch name {
	case "Content-Length", "Transfer-Encoding":
		return true
	case "Connection":
		return status != http.StatusSwitchingProtocols
	case "Content-Type":
		return status == http.StatusNotModified
	}
	return false
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// appendLines lets no name or value begin another line.
func appendLines(b []byte, name string, values []string) []byte {
	if !httpguts.ValidHeaderFieldName(name) { // such as one for the trailer
		return b
	}
	for _, value := range values {
		if strings.IndexByte(value, '\n') >= 0 || strings.IndexByte(value, '\r') >= 0 {
			value = lineBreaks.Replace(value)
		}
		b = append(append(append(append(b, name...), ": "...), value...), "\r\n"...)
	}
	return b
}

func hasTrailer(h http.Header) bool { return len(appendTrailer(nil, h)) > 0 }

func appendTrailer(b []byte, h http.Header) []byte {
	for key, values := range h {
		if name, found := strings.CutPrefix(key, http.TrailerPrefix); found {
			b = appendLines(b, name, values)
		}
	}
	return b
}
