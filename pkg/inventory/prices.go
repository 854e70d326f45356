package inventory

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// Price is an estimate of what a disk's space costs.
type Price struct {
	MonthlyCost float64 `json:"monthlyCost"`
	Currency    string  `json:"currency"`
}

// Prices is a table of monthly prices by driver and disk type.
type Prices struct {
	description string
	rows        map[priceKey]priceRow
}

type priceKey struct{ driver, diskType string }

func newPriceKey(driver, diskType string) priceKey {
	if b := backendOf(driver); b != nil {
		driver = b.drivers[0]
	}
	return priceKey{driver, strings.ToLower(diskType)}
}

type priceRow struct {
	Driver string `json:"driver"`
	// Type is empty in the row for all types that have none of their own.
	Type     string   `json:"type"`
	Currency string   `json:"currency"`
	PerGiB   *float64 `json:"perGiB"`
	// PerDisk has the price of each tier, by its size in GiB.
	PerDisk map[uint32]float64 `json:"perDisk"`
}

//go:embed prices.yaml
var listPrices []byte

// ListPrices returns the table that is built in.
func ListPrices() *Prices {
	prices, err := ReadPrices("the built-in table", bytes.NewReader(listPrices))
	if err != nil {
		panic(err) // A test reads the table.
	}
	return prices
}

const (
	maxPricesBytes = 1 << 20
	// PricesExample shows the form of a table, in help and in errors.
	PricesExample = "  prices:\n  - {driver: ebs.csi.aws.com, type: gp3, perGiB: 0.08, currency: USD}"
)

// ReadPrices reads a table in YAML or JSON.
func ReadPrices(name string, r io.Reader) (*Prices, error) {
	prices, err := readPrices(r)
	if err != nil {
		return nil, fileError(name, err, "A table of monthly prices looks like this:\n"+PricesExample)
	}
	prices.description = cmp.Or(prices.description, name)
	return prices, nil
}

func readPrices(r io.Reader) (*Prices, error) {
	content, err := io.ReadAll(io.LimitReader(decodeText(r), maxPricesBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxPricesBytes {
		return nil, fmt.Errorf("it is larger than %d MiB, which is the limit for prices", maxPricesBytes>>20)
	}
	var file struct {
		Description string     `json:"description"`
		Prices      []priceRow `json:"prices"`
	}
	if err := yaml.UnmarshalStrict(content, &file); err != nil {
		return nil, err
	}
	if file.Prices == nil {
		return nil, errors.New("it has no list of prices")
	}
	prices := &Prices{description: bounded(file.Description), rows: map[priceKey]priceRow{}}
	for i, row := range file.Prices {
		key := newPriceKey(row.Driver, row.Type)
		if _, twice := prices.rows[key]; twice {
			return nil, fmt.Errorf("price %d has the driver and type of an earlier one", i+1)
		}
		if err := row.check(); err != nil {
			return nil, fmt.Errorf("price %d %w", i+1, err)
		}
		prices.rows[key] = row
	}
	return prices, nil
}

var currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)

func (row priceRow) check() error {
	switch {
	case row.Driver == "":
		return errors.New("has no driver")
	case !currencyCode.MatchString(row.Currency):
		return errors.New("needs a currency of three capitals, such as USD or EUR")
	case (row.PerGiB == nil) == (len(row.PerDisk) == 0):
		return errors.New("needs either perGiB or perDisk")
	}
	var amounts []float64
	if row.PerGiB != nil {
		amounts = append(amounts, *row.PerGiB)
	}
	for _, amount := range row.PerDisk {
		amounts = append(amounts, amount)
	}
	for _, amount := range amounts {
		if amount < 0 || amount > 1e12 {
			return errors.New("is out of range: " + strconv.FormatFloat(amount, 'g', -1, 64))
		}
	}
	return nil
}

// of returns nil if the table has no price for a volume.
func (p *Prices) of(v *Volume) *Price {
	driver, billed := v.Driver, v.Bytes
	if b := v.backend; b != nil {
		driver = b.drivers[0]
		if b.billedBytes != nil {
			billed = b.billedBytes(v)
		}
	}
	row, found := p.rows[newPriceKey(driver, v.Type)]
	if !found {
		row = p.rows[newPriceKey(driver, "")]
	}
	gibibytes := float64(billed) / gibibyte
	if row.PerGiB != nil {
		return &Price{roundCost(*row.PerGiB * gibibytes), row.Currency}
	}
	var tier uint32
	for size := range row.PerDisk {
		if float64(size) >= gibibytes && (tier == 0 || size < tier) {
			tier = size
		}
	}
	if tier == 0 {
		return nil
	}
	return &Price{row.PerDisk[tier], row.Currency}
}
