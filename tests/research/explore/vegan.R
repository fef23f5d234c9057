# Reads counts.csv and terms.csv, and writes what vegan makes of them.
suppressMessages(library(vegan))
set.seed(1)
adonis <- function(formula, by) adonis2(formula, terms, permutations = 99, by = by)
counts <- read.csv("counts.csv", check.names = FALSE)
terms <- read.csv("terms.csv", stringsAsFactors = TRUE, na.strings = "")
shannon <- diversity(counts)
write.csv(data.frame(richness = specnumber(counts), Chao1 = estimateR(counts)["S.chao1", ],
                     evenness = shannon / log(specnumber(counts)), Shannon = shannon), "alpha.csv", row.names = FALSE)
shares <- decostand(counts, "total")
write.csv(cmdscale(vegdist(shares)), "pcoa.csv", row.names = FALSE)
known <- complete.cases(terms)
distances <- vegdist(shares[known, ])
terms <- terms[known, ]
alone <- lapply(names(terms), function(term) adonis(reformulate(term, "distances"), "terms")[1, ])
write.csv(do.call(rbind, alone), "nothing.csv")
write.csv(adonis(reformulate(names(terms), "distances"), "margin")[names(terms), ], "the others.csv")
