"""Publications that more than one method cites."""

__all__ = [
    "BONAMENTE",
    "COUSINS_LINNEMANN_TUCKER",
    "COWAN",
    "FELDMAN_COUSINS",
    "JEFFREYS",
    "KRAFT",
    "LANCASTER",
    "ROLKE",
    "ZECH",
]

BONAMENTE = "Bonamente, Statistics and Analysis of Scientific Data"
COUSINS_LINNEMANN_TUCKER = "Cousins, Linnemann & Tucker 2008, Nucl. Instrum. Meth. A 595, 480"
COWAN = "Cowan, Cranmer, Gross & Vitells 2011, Eur. Phys. J. C 71, 1554"
FELDMAN_COUSINS = "Feldman & Cousins 1998, Phys. Rev. D 57, 3873"
JEFFREYS = "Jeffreys 1946, Proc. R. Soc. A 186, 453"
KRAFT = "Kraft, Burrows & Nousek 1991, ApJ 374, 344"
LANCASTER = "Lancaster 1961, J. Am. Stat. Assoc. 56, 223"
ROLKE = "Rolke, López & Conrad 2005, Nucl. Instrum. Meth. A 551, 493"
ZECH = "Zech 1989, Nucl. Instrum. Meth. A 277, 608"
