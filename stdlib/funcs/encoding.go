package funcs

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/url"
	"unicode/utf8"

	"dagc/spec/ir"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

func encodingFuncs() []*Func {
	s := ir.StringType
	anyParam := newParam("value", ir.AnyType)
	textToText := newSignature(s, newStringParam("text"))
	return []*Func{
		markConstantCost(newFunc("type", "The kind of a value: nil, bool, int, float, string, time, duration, list or map.",
			func(_ *Budget, args list) (value.Value, error) { return value.KindName(args[0]), nil }, newSignature(s, anyParam))),
		newFunc("string", "A value formatted as in an interpolation: a list or map as JSON, a time as RFC 3339. Nil is an error.",
			func(budget *Budget, args list) (value.Value, error) { return budget.Text(args[0]) }, newSignature(s, newParam("value", T))),
		newFunc("toJSON", "A value as JSON on one line, with sorted keys.", toJSON, newSignature(s, anyParam)),
		newFunc("fromJSON", "The value that JSON text encodes.", fromJSON, newSignature(ir.AnyType, newStringParam("text"))),
		newFunc("toBase64", "The text in standard Base64.",
			adaptUnary(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }), textToText),
		newFunc("fromBase64", "The text that standard Base64 encodes.", adaptDecoder(func(text string) (string, error) {
			data, err := base64.StdEncoding.DecodeString(text)
			return string(data), err
		}), textToText),
		newFunc("url_encode", "The text percent-encoded for any part of a URL. The interpolations of an `http` URL do not need it.",
			adaptUnary(conn.Escape), textToText),
		newFunc("url_decode", "The text with each percent-encoded byte restored. A plus sign stays as it is.",
			adaptDecoder(url.PathUnescape), textToText),
		newFunc("sha256", "The SHA-256 digest of the text, in hexadecimal.", adaptUnary(func(text string) string {
			digest := sha256.Sum256([]byte(text))
			return hex.EncodeToString(digest[:])
		}), textToText),
	}
}

func toJSON(budget *Budget, args list) (value.Value, error) {
	if err := budget.ChargeSize(args[0]); err != nil {
		return nil, err
	}
	data, err := value.ToJSON(args[0])
	return string(data), err
}

func fromJSON(budget *Budget, args list) (value.Value, error) {
	text := args[0].(string)
	if err := budget.ChargeEach(len(text)+32, 1, 8); err != nil {
		return nil, err
	}
	return value.FromJSON([]byte(text))
}

func adaptDecoder(decode func(string) (string, error)) func(*Budget, list) (value.Value, error) {
	return func(_ *Budget, args list) (value.Value, error) {
		text, err := decode(args[0].(string))
		if err == nil && !utf8.ValidString(text) {
			return nil, errors.New("the result is not UTF-8 text")
		}
		return text, err
	}
}
