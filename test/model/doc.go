// Package model checks podgate's controllers against random histories.
package model
