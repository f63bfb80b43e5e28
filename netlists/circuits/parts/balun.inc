* A tuned transformer, which is both the match and the balun. Each winding has the quality factor q
* at `frequency`, and the secondary has c_coil across it and c_pad from each end to ground.
.subckt balun rf p n ref
Cmatch rf i {c_match}
Lmatch i j {l_match}
Rmatch j ref {6.283185307*frequency*l_match/q}
Ltank p a {l_tank}
Rtank a n {6.283185307*frequency*l_tank/q}
Kwindings Lmatch Ltank {coupling}
Ctank p n {c_tank+c_coil}
Cp p ref {c_pad}
Cn n ref {c_pad}
.ends balun
