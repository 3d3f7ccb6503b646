"""Fit a reader's options to one build: what it would refuse, what is translated, and what is left out."""

import difflib
import re
import shutil
import tomllib
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import psutil

from remeasure import progress
from remeasure.book_paths import find_env
from remeasure.errors import BadInput
from remeasure.programs import cache
from remeasure.servers import names
from remeasure.servers.config.help_probe import HelpProbe
from remeasure.servers.config.option_files import Option
from remeasure.servers.names import ServerName
from remeasure.servers.runtimes.base import Build, Runtime


@dataclass
class AdaptedOptions:
    options: list[Option] = field(default_factory=list)  # To pass on.
    refused: list[str] = field(default_factory=list)  # Lines that would stop the server, with what became of each.
    changed: list[str] = field(default_factory=list)  # Other lines that do not do what they say.
    left_out: list[str] = field(default_factory=list)  # The names of those that remeasure alone decides.


_fitted: dict[object, AdaptedOptions] = {}


def adapt_options(name: ServerName, runtime: Runtime, build: Build) -> AdaptedOptions:
    """Raises `BadInput` for what cannot be mended, such as a misspelling."""
    key = (build.sha256 or build.image, name.options)
    if key not in _fitted:
        _fitted[key] = (
            _OptionAdapter(name, HelpProbe(name.source, runtime, build)).fit() if name.options else AdaptedOptions()
        )
    return _fitted[key]


class _OptionAdapter:
    def __init__(self, name: ServerName, server: HelpProbe) -> None:
        self._name, self._server, self._fit = name, server, AdaptedOptions()
        self._own, self._mistakes = server.build.reads(name.options), list[str]()
        self._changes: dict[str, Any] = tomllib.loads(find_env("option-changes.toml").read_text(encoding="utf-8"))
        listed = re.findall(r"^[^#\s]+", find_env("option-names.txt").read_text(encoding="utf-8"), re.M)
        self._known_elsewhere = {*listed, *self._changes["elsewhere"], *self._changes["renamed"]}

    def fit(self) -> AdaptedOptions:
        memory = psutil.virtual_memory().total
        self._require_room(self._own, "innodb_buffer_pool_size", memory, f"this machine has {_gb(memory)} of memory")
        progress.report(f"Asking {self._name.source} about its options")
        for file, options in self._name.read:
            if not self._server.build.reads(options):
                self._fit.changed.append(f"{file} has no option in a group that this server reads, such as [mysqld].")
        self._own = [self._server.spelt_out(option) for option in self._own]
        unlisted = self._server.unlisted(self._own)
        retired = self._server.retired(unlisted)
        for option in self._own:
            if option.name in retired and not option.is_reserved:
                self._fit.changed.append(_at(option, f"it accepts {option.name} only for the sake of old files."))
            (self._mend if option.name in unlisted - retired else self._keep)(option)
        if self._mistakes:
            raise BadInput("\n".join(self._mistakes))
        disk = shutil.disk_usage(cache.folder()).free
        for name, copies in (("innodb_log_file_size", 4), ("innodb_redo_log_capacity", 2)):  # Prepared, and running.
            self._require_room(self._fit.options, name, disk // copies, f"{_gb(disk)} of disk is free for its copies")
        base = self._server.build.reads(names.base_options())
        while (place := self._server.first_refused(self._fit.options, base)) is not None:
            self._mend_value(place, base)
        self._fit.left_out = sorted(set(self._fit.left_out))
        self._fit.refused.sort(key=lambda said: [said.startswith(f"{one.where}:") for one in self._own].index(True))
        return self._fit

    def _keep(self, option: Option) -> None:
        fit, value = self._fit, option.value or ""
        if option.is_reserved:
            fit.left_out.append(option.name)
            return
        if option.where and option.name == "default_time_zone" and not re.match(r"[+-]\d|system$", value, re.I):
            fit.changed.append(_at(option, "default_time_zone is left out, as this server has no tables of zones."))
            return
        if option.name == "log_bin" and value and option.where:
            fit.changed.append(_at(option, "log_bin is on, but writes in the server's own folder."))
        # Without its character set, a collation would clash with that of base.cnf.
        charset = value.partition("_")[0]
        has_charset = charset.startswith("uca") or any(one.name == "character_set_server" for one in fit.options)
        if option.name == "collation_server" and not has_charset:
            fit.options.append(replace(option, written="character_set_server", value=charset))
        fit.options.append(option)

    def _mend(self, option: Option) -> None:
        """One whose name the server does not know."""
        fit, name = self._fit, option.name
        of_a_plugin = re.match(self._changes["plugins"], name)
        is_real = name in self._known_elsewhere or of_a_plugin
        nearest = difflib.get_close_matches(name, {*self._server.names, *self._known_elsewhere}, n=1, cutoff=0.85)
        hint = f" Did you mean {nearest[0]}?" if nearest and not is_real else ""
        if option.is_loose and option.is_reserved:
            fit.left_out.append(name)
        elif option.is_loose:
            fit.changed.append(_at(option, f"it does not know {name}, and ignores it for being loose.{hint}"))
        elif hint or not option.where:
            remedy = f"{hint} If the name is right, write loose_{name} to have it ignored."
            self._mistakes.append(_at(option, f"{self._name.source} has no option {name}.{remedy}"))
        elif of_a_plugin:
            fit.refused.append(_at(option, f"it does not know {name} without a plugin, so that is left out."))
        elif successor := self._translate(option):
            fit.options.append(successor)
            given = "=".join(filter(None, [successor.written, successor.value]))
            fit.refused.append(_at(option, f"it does not know {name}. It gets {given} instead."))
        else:
            fit.refused.append(_at(option, f"it does not know {name}, which is left out."))

    def _translate(self, option: Option) -> Option | None:
        rule = self._changes["renamed"].get(option.name)
        if not rule or rule["to"] not in self._server.names or any(one.name == rule["to"] for one in self._own):
            return None
        successor = option.renamed(rule["to"])
        if "times" in rule:
            count = _last(self._own, rule.get("times_option", ""))
            amount, times = _amount(option), _amount(count) if count else rule["times"]
            if amount is None or times is None:
                raise BadInput(_at(option, f"{option.name} must be a number, as in {option.name}=64M."))
            successor = replace(successor, value=str(int(amount * times)))
        return None if successor.is_reserved else successor

    def _mend_value(self, place: int, base: list[Option]) -> None:
        """Take out what other releases took, whether that is the whole value or some of a list."""
        options = self._fit.options
        option, items = options[place], [item.strip() for item in (options[place].value or "").split(",")]
        retired = "|".join(self._changes["values"].get(option.name, []))
        suspects = [
            item
            for item in items
            if (item and re.fullmatch(retired, item, re.I))
            or f"{option.name}:{item.partition('=')[0].lower()}" in self._known_elsewhere
        ]
        refused = [
            item for item in suspects if self._server.objection([*base, *options[:place], replace(option, value=item)])
        ]
        if option.where and refused:
            kept = ",".join(item for item in items if item not in refused)
            options[place : place + 1] = [replace(option, value=kept)] if kept or option.name == "sql_mode" else []
            said = f"its {option.name} takes no {' or '.join(refused)}, so {'those are' if refused[1:] else 'that is'}"
            self._fit.refused.append(_at(option, f"{said} left out."))
        elif option.where and any(later.name == option.name for later in options[place + 1 :]):
            del options[place]
            self._fit.refused.append(_at(option, f"it refuses this {option.name}, so only the later one is passed on."))
        else:
            objection = self._server.objection([*base, *options[: place + 1]])
            remedy = f"Correct it{f', or add +{option.name}=VALUE to the name' if option.where else ''}."
            raise BadInput(_at(option, f"{self._name.source} refuses this {option.name}: {objection}. {remedy}"))

    def _require_room(self, options: list[Option], name: str, room: int, limit: str) -> None:
        if (option := _last(options, name)) and (_amount(option) or 0) > room:
            fitting = min(1024, max(128, room >> 23))  # Several servers run at once.
            remedy = f"Add +{name}={fitting}M to the end of the server's name."
            raise BadInput(_at(option, f"{name} is {option.value}, and {limit}. {remedy}"))


def _last(options: list[Option], name: str) -> Option | None:
    return next((option for option in reversed(options) if option.name == name), None)


def _gb(size: int) -> str:
    return f"{size / 2**30:.1f} GB"


def _at(option: Option, said: str) -> str:
    return f"{option.where}: {said}" if option.where else said


def _amount(option: Option) -> Decimal | None:
    found = re.fullmatch(r"(\d+(?:\.\d+)?)([kmgtpe]?)b?", (option.value or "").lower())
    return Decimal(found[1]) * 1024 ** " kmgtpe".index(found[2] or " ") if found else None
