"""Records payments in PostgreSQL, through a connection pool. It is the one service that speaks TLS."""

import ssl

from aiohttp import web
from opentelemetry.trace import SpanKind
from prometheus_client import Gauge
from psycopg_pool import PoolTimeout

from examples.shop import payments
from examples.shop.logs import Plain
from examples.shop.service import Service


async def main(folder):
    service = Service("billing", folder, Plain())
    pool = payments.pool(service.site["database"], service.config["database"])
    await pool.open(wait=True)

    def statistic(name):
        return pool.get_stats()[name]

    Gauge("db_pool_max_connections", "The limit.").set_function(lambda: pool.max_size)
    Gauge("db_pool_waiting_requests", "In the queue.").set_function(lambda: statistic("requests_waiting"))
    Gauge("db_pool_active_connections", "In use.").set_function(
        lambda: statistic("pool_size") - statistic("pool_available")
    )

    def query_span(sql):
        attributes = {"db.system": "postgresql", "db.statement": sql, "peer.service": "postgres"}
        return service.span(f"{sql.split()[0]} payments", SpanKind.CLIENT, attributes)

    async def charge(request):
        order = await request.json()
        try:
            await payments.charge(pool, order["id"], order["cents"], query_span)
        except PoolTimeout as error:
            service.log.error("charge for order %d failed: %s: %s", order["id"], type(error).__name__, error)
            return web.json_response({"error": "try again"}, status=503)
        service.log.info("charged order %d: %.2f EUR", order["id"], order["cents"] / 100)
        response = web.json_response({"charged": True})
        if certificate != first_certificate:  # so that callers shake hands again, and meet the new one
            response.force_close()
        return response

    async def follow_changes():
        nonlocal pool, certificate
        if certificate != (certificate := pem.read_bytes()):
            tls.load_cert_chain(pem)
        if pool.max_size != service.config["database"]["pool_size"]:
            old, pool = pool, payments.pool(service.site["database"], service.config["database"])
            await pool.open()
            await old.close()

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    pem = folder / "billing.pem"
    tls.load_cert_chain(pem)
    certificate = first_certificate = pem.read_bytes()
    await service.serve([web.post("/charge", charge)], tls=tls, tick=follow_changes)
