* A low-pass L match. The inductor has the quality factor q at `frequency`; capacitors are ideal.
* c_match serves a rectifier with too little capacitance of its own, and c_in one with too much,
* so in a design one of the two is zero.
.subckt match rf drive ref
Cin rf ref {c_in}
Lmatch rf a {l_match}
Rmatch a drive {6.283185307*frequency*l_match/q}
Cmatch drive ref {c_match}
.ends match
