"""A released version never changes: sites hold copies of it, and their risks name it. Add a line for each new one."""

from hashlib import sha256

from cdrisk.models.registry import DIGESTS, SHIPPED, Registry

# This has the digest of each version's own list of digests.
RELEASED = {
    "bacterial-vs-dengue/1": "aa1fe80ef66e7442b77b2230c70c6e6736a63a0112f6fd509de1973c210fcf03",
    "cdi-diagnosis-formula/1": "399ec395987f9bb8c50cad72b2096af336799acb25ee0c1301bdcd228e2de3df",
    "cdi-diagnosis-formula/2": "7af88832177f479749d06df26f9e6de6beae1acbf6539292699997df708f520c",
    "cdi-diagnosis-immune/1": "f7e17f1ceb67b5f09548cd2d3209f69220a54df97e421048a0418d98a997176d",
    "cdi-diagnosis/1": "ecc1f1adab463287cd2040d8eb73195c787a3830cbf3e1876a21013e4b7bb0df",
    "cdi-diagnosis/2": "48113155789e3dd39f57932a3b165ff0a75074193d591cb4b8785b9a041b8783",
    "cdi-severity-formula/1": "1ab8f930699d6203052012c9cfd2cf3336c1ad0f7463ebae535a596c2365835a",
    "cdi-severity-formula/2": "df9edb8562d1f476d0f95e8b6c2dde1f094f116dfc656e317e030990fcb9eaa0",
    "cdi-severity-fused/1": "de3d92992e34489a9a8a0e8fdeecd5f30e04f820c956972bba696f78c68b2697",
    "cdi-severity-fused/2": "2084ccbdd7917d3078a3532d8a8bc73ca052decb8d587c5378ff5e46aaf13bea",
    "cdi-severity/1": "c8f125a99b1584d441cc406a9a68437eeddd30e3e73991bd3fea7580dc79750d",
    "cdi-severity/2": "f8fbee6bd548bff49d0b6a731115387464aa64ef2c0f9ac243b49d335ab300fc",
    "escmid-severity/1": "9deb78d7e7803eddd93d21328271036341810c401514db084a25afa945f11095",
    "gut-health-linear/1": "883023045fea014a3d008e6291590c55d0c9bcad4b47936232836d7608f2546a",
    "gut-health/1": "82e1c6eec3abf73db4018df19e124b87afeb5b8869c130d13bd8bab0e30fe55d",
    "host-response/1": "3496f1cea85750a64e753a386ee8b2832b20faf62a08b3e64d05db94bce6161c",
    "idsa-severity/1": "7b2392d4b219dec3bcd4de8e02e6281b33bba9abbadbcd84fe08acf878d01c77",
    "ribotype-peaks/1": "904266cdd7744b956069245771e5252965cff546c845e1b19c3b431ca9a82db3",
}


def test_every_shipped_version_is_byte_for_byte_as_it_was_released():
    registry, found = Registry(), {}
    for name in registry.names():
        for version in registry.versions(name):
            folder = SHIPPED / name / version
            assert {path.name for path in folder.iterdir()} == {DIGESTS, *registry.files(name, version)}
            found[f"{name}/{version}"] = sha256((folder / DIGESTS).read_bytes()).hexdigest()
    assert found == RELEASED
