package elbsim

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// params is a Query-protocol request as a tree: "A.member.1.B=x" is a path of four names.
type params struct {
	value    string
	children map[string]*params
}

func parseParams(form url.Values) *params {
	root := &params{}
	for name, values := range form {
		p := root
		for step := range strings.SplitSeq(name, ".") {
			if p.children == nil {
				p.children = map[string]*params{}
			}
			if p.children[step] == nil {
				p.children[step] = &params{}
			}
			p = p.children[step]
		}
		p.value = values[0]
	}
	return root
}

// at returns an empty node for a name that is absent.
func (p *params) at(name string) *params {
	if child := p.children[name]; child != nil {
		return child
	}
	return &params{}
}

// list returns the children named 1, 2 and so on.
func (p *params) list() (items []*params) {
	for i := 1; p.children[strconv.Itoa(i)] != nil; i++ {
		items = append(items, p.children[strconv.Itoa(i)])
	}
	return items
}

// decode fills an SDK input, whose field names are the wire's.
func (p *params) decode(v reflect.Value) error {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return p.decode(v.Elem())
	case reflect.Struct:
		for name, child := range p.children {
			if field := v.FieldByName(name); field.CanSet() {
				if err := child.decode(field); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
		}
	case reflect.Slice:
		items := p.at("member").list()
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if err := item.decode(v.Index(i)); err != nil {
				return err
			}
		}
	case reflect.String:
		v.SetString(p.value)
	case reflect.Bool:
		b, err := strconv.ParseBool(p.value)
		v.SetBool(b)
		return err
	case reflect.Int32, reflect.Int64:
		n, err := strconv.ParseInt(p.value, 10, v.Type().Bits())
		v.SetInt(n)
		return err
	default:
		return fmt.Errorf("%s is not simulated", v.Type())
	}
	return nil
}

// encode writes an SDK output as the element name, leaving out what is unset.
func encode(buf *bytes.Buffer, name string, v reflect.Value) {
	if v.IsZero() && v.Kind() != reflect.Struct {
		return
	}
	v = reflect.Indirect(v)
	buf.WriteString("<" + name + ">")
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		t, _ := reflect.TypeAssert[time.Time](v)
		buf.WriteString(t.UTC().Format(time.RFC3339))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Name != "ResultMetadata" {
				encode(buf, field.Name, value)
			}
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			encode(buf, "member", v.Index(i))
		}
	default:
		buf.WriteString(escape(fmt.Sprint(v)))
	}
	buf.WriteString("</" + name + ">")
}

func escape(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text))
	return b.String()
}
