package profiles

import "testing"

func TestOrigin(t *testing.T) {
	for frame, expected := range map[Frame]Origin{
		{Function: "net/http.(*conn).serve"}:                                                Standard,
		{Function: "slices.SortFunc[go.shape.[]example.com/shop.Order]"}:                    Standard,
		{Function: "type:.eq.main.Order"}:                                                   Standard,
		{Function: "aeshashbody"}:                                                           Standard,
		{Function: "github.com/jackc/pgx/v5.(*Conn).Query"}:                                 Middleware,
		{Function: "example.com/lib.Parse", File: "example.com/lib@v1.2.0/parse.go"}:        Dependency,
		{Function: "example.com/lib.Parse", File: "/src/vendor/example.com/lib/p.go"}:       Dependency,
		{Function: "shop/orders.Save", File: "shop/orders/save.go"}:                         Application,
		{Function: "main.run", File: "example.com/tool@v1.0.0/main.go"}:                     Application,
		{Function: "main.main.(*Agent).Middleware.func2", File: "shop/agent/middleware.go"}: Middleware,
		{Function: "shop/agent.Run", File: "shop/agent/agent.go"}:                           Application,
	} {
		if actual := frame.Origin(); actual != expected {
			t.Errorf("%v has origin %d, expected %d", frame, actual, expected)
		}
	}
}

func TestShortName(t *testing.T) {
	for function, expected := range map[string]string{
		"main.run":                              "main.run",
		"example.com/shop/vat.Add":              "vat.Add",
		"example.com/shop/v.Add":                "v.Add",
		"github.com/jackc/pgx/v5.(*Conn).Query": "pgx/v5.(*Conn).Query",
		"shop/v2.Map[example.com/a/b.T]":        "shop/v2.Map[example.com/a/b.T]",
	} {
		actual := Frame{Function: function}.ShortName()
		if actual != expected {
			t.Errorf("ShortName of %s is %s, expected %s", function, actual, expected)
		}
	}
}
