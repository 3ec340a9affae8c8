package main

import (
	"net"
	"net/http"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v5"
	"github.com/labstack/echo/v5/middleware"
	"github.com/valyala/fasthttp"
)

type ginAPI struct{}

func (ginAPI) listOrders(*gin.Context) { readOrders() }

func (ginAPI) getQuote(c *gin.Context) {
	if err := fetchQuote(); err != nil {
		c.Status(http.StatusBadGateway)
	}
}

func serveGin(listener net.Listener) error {
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(gin.Recovery(), func(c *gin.Context) {
		c.Header("Server", "routers")
		c.Next()
	})
	router.GET("/orders", ginAPI{}.listOrders)
	router.GET("/quote", ginAPI{}.getQuote)
	return http.Serve(listener, router)
}

type echoAPI struct{}

func (echoAPI) listOrders(c *echo.Context) error {
	readOrders()
	return c.NoContent(http.StatusOK)
}

func (echoAPI) getQuote(*echo.Context) error { return fetchQuote() }

func serveEcho(listener net.Listener) error {
	router := echo.New()
	router.Use(middleware.Recover(), func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error {
			c.Response().Header().Set("Server", "routers")
			return next(c)
		}
	})
	router.GET("/orders", echoAPI{}.listOrders)
	router.GET("/quote", echoAPI{}.getQuote)
	return http.Serve(listener, router)
}

type fastAPI struct{}

func (fastAPI) listOrders(*fasthttp.RequestCtx) { readOrders() }

func (fastAPI) getQuote(ctx *fasthttp.RequestCtx) {
	if err := fetchQuote(); err != nil {
		ctx.SetStatusCode(http.StatusBadGateway)
	}
}

func (api fastAPI) routeRequest(ctx *fasthttp.RequestCtx) {
	switch string(ctx.Path()) {
	case "/orders":
		api.listOrders(ctx)
	case "/quote":
		api.getQuote(ctx)
	}
}

func addFastServerHeader(next fasthttp.RequestHandler) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) {
		ctx.Response.Header.SetServer("routers")
		next(ctx)
	}
}

func serveFastHTTP(listener net.Listener) error {
	return fasthttp.Serve(listener, addFastServerHeader(fastAPI{}.routeRequest))
}
