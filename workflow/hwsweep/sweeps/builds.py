"""Recording what regions are built from."""

from hwsweep.project.study import Study
from hwsweep.regions.builds import Build, Dependencies, region_source
from hwsweep.regions.catalog import Region
from hwsweep.store.builds import read_builds, write_build
from hwsweep.store.provenance import Identity
from hwsweep.store.shard import holdings, shard_folders


def record_build(
    study: Study, name: str, region: Region, flags: tuple[str, ...], found: Dependencies
) -> Region:
    """The region, as it is with these dependencies."""
    code, store = region.code_digest, study.layout.store
    known = [
        each
        for each in read_builds(store, name, region.name)
        if (each.code_digest, each.flags) == (code, flags)
    ]
    sources = [each.region_source for each in known if each.dependencies.digest == found.digest]
    if region.source_digest in sources:
        source = region.source_digest
    elif sources:
        source = min(sources)
    elif all(each.region_source != code for each in known) and _has_rows(
        study, name, region, flags
    ):
        # Nothing says what those rows were built from, so they adopt the files as they are now.
        source = code
    else:
        source = region_source(code, found)
    build = Build(code_digest=code, flags=flags, dependencies=found, region_source=source)
    write_build(store, name, region.name, build)
    return region.with_build(build)


def _has_rows(study: Study, name: str, region: Region, flags: tuple[str, ...]) -> bool:
    """Under an identity that covers no dependencies."""
    identities = (
        part.footer.pin.identity
        for _, folder in shard_folders(study.layout.store, name, region.name)
        for part in holdings(folder).all_parts[:1]
    )
    return any(
        (each.region_source, each.flags) == (region.code_digest, flags) for each in identities
    )


def is_recorded(study: Study, name: str, region: Region, identity: Identity) -> bool:
    return any(
        (each.region_source, each.flags) == (identity.region_source, identity.flags)
        for each in read_builds(study.layout.store, name, region.name)
    )
