"""A stand-in for a shop's REST API, on this machine. Its orders are made up."""

import datetime
import http.server
import json
import subprocess
import sys
import urllib.parse

STORES = ["Lyon", "Nantes", "Saint-Étienne / Loire"]


def orders(store, day):
    """Twenty orders a day: one has no price, and one is sent twice."""
    if day.weekday() == 6:
        return []
    rows = [
        {
            "id": day.toordinal() * 100 + n,
            "placed_at": f"{day}T{9 + n // 2:02}:{n % 2 * 30:02}:00",
            "total": "n/a" if n == 7 else f"{(n + 1) * (STORES.index(store) + 2)}.95",
        }
        for n in range(20)
    ]
    return rows + rows[:1]


class Shop(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        path = [urllib.parse.unquote(part) for part in url.path.split("/")[1:]]
        if path == ["stores"]:
            reply = STORES
        elif len(path) == 3 and path[1] in STORES:
            day = urllib.parse.parse_qs(url.query)["day"][0]
            reply = orders(path[1], datetime.date.fromisoformat(day))
        else:
            return self.send_error(404)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


def start():
    """Starts the server in a session of its own, so that it outlives the task."""
    server = subprocess.Popen(
        [sys.executable, __file__], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    )
    return {"url": f"http://127.0.0.1:{int(server.stdout.readline())}", "pid": server.pid}


if __name__ == "__main__":
    server = http.server.HTTPServer(("127.0.0.1", 0), Shop)
    # It ends by itself if nothing stops it.
    server.timeout, server.handle_timeout = 300, sys.exit
    print(server.server_port, flush=True)
    while True:
        server.handle_request()
