"""Audio files with tags, and a real Supysonic that serves them."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

from mediafile import MediaFile

from tests.support.broker import wait_until
from tests.support.http import call

# MPEG-1 layer 3, mono, 32 kbit/s at 32 kHz: 36 ms of silence.
_FRAME = b"\xff\xfb\x18\xc0".ljust(144, b"\0")
_SERVE = """
import sys
from pathlib import Path
from supysonic.config import Config
from supysonic.managers.folder import FolderManager
from supysonic.managers.user import UserManager
from supysonic.scanner import Scanner
from supysonic.web import create_application
from werkzeug.serving import make_server

home = Path(sys.argv[1])
app = create_application(Config({
    "base": {"database_uri": f"sqlite:///{home}/db"},
    "webapp": {"cache_dir": str(home / "cache"), "log_level": "CRITICAL"},
    "daemon": {"socket": str(home / "no daemon")},
}))
FolderManager().add("music", str(home / "music"))
for name in sys.argv[2:]:
    UserManager().add(name, f"secret of {name}")

def scan():
    scanner = Scanner()
    scanner.queue_folder("music")
    scanner.run()
    return ""

scan()
app.add_url_rule("/scan", view_func=scan)
server = make_server("127.0.0.1", 0, app, threaded=True)
(home / "port").write_text(str(server.port))
server.serve_forever()
"""


def song_file(path, seconds=1, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_FRAME * int(seconds / 0.036 + 1))
    if tags:
        media = MediaFile(path)
        media.update(tags)
        media.save()
    return path


def password_of(user):
    return f"secret of {user}"


class Supysonic:
    """It serves the folder `music` in its `home`."""

    def __init__(self, home: Path, *users):
        with (home / "log").open("w") as log:
            command = [sys.executable, "-c", _SERVE, home, *users]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

        def port():
            assert self.process.poll() is None, (home / "log").read_text()
            return (home / "port").exists() and (home / "port").read_text()

        self.url = f"http://127.0.0.1:{wait_until(port, 'Supysonic')}"

    def scan(self):
        assert call(self, "/scan").status == 200

    def kill(self):
        self.process.kill()
        self.process.wait()


class Player:
    """A listener's player, pointed at a server or at Segue."""

    def __init__(self, server, user, password=None):
        self.server = server
        self.login = {"u": user, "p": password or password_of(user), "v": "1.16.1", "c": "test"}

    def raw(self, name, headers=None, /, **parameters):
        query = urlencode(self.login | parameters, doseq=True)
        return call(self.server, f"/rest/{name}.view?{query}", **headers or {})

    def __call__(self, name, /, **parameters):
        return json.loads(self.raw(name, f="json", **parameters).body)["subsonic-response"]

    def songs(self):
        """By title."""
        found = self("search3", query="", songCount=500)["searchResult3"]["song"]
        return {song["title"]: song for song in found}

    def playlists(self):
        """Each one's name, with its songs' titles."""
        listed = self("getPlaylists")["playlists"].get("playlist", [])
        whole = (self("getPlaylist", id=it["id"])["playlist"] for it in listed)
        return [(it["name"], [song["title"] for song in it.get("entry", [])]) for it in whole]
