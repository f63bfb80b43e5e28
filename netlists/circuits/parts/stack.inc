* A stack of `stages` (1 to 8) instances of the subcircuit `stage`, numbered down from the output.
* It goes inside a subcircuit that has the nodes drive, out and ref.
.if (stages == 1)
X1 drive drive p1 ref out ref stage
.elseif (stages > 1)
X1 drive p2 p1 s1 out ref stage
.endif
.if (stages == 2)
X2 drive drive p2 ref s1 ref stage
.elseif (stages > 2)
X2 drive p3 p2 s2 s1 ref stage
.endif
.if (stages == 3)
X3 drive drive p3 ref s2 ref stage
.elseif (stages > 3)
X3 drive p4 p3 s3 s2 ref stage
.endif
.if (stages == 4)
X4 drive drive p4 ref s3 ref stage
.elseif (stages > 4)
X4 drive p5 p4 s4 s3 ref stage
.endif
.if (stages == 5)
X5 drive drive p5 ref s4 ref stage
.elseif (stages > 5)
X5 drive p6 p5 s5 s4 ref stage
.endif
.if (stages == 6)
X6 drive drive p6 ref s5 ref stage
.elseif (stages > 6)
X6 drive p7 p6 s6 s5 ref stage
.endif
.if (stages == 7)
X7 drive drive p7 ref s6 ref stage
.elseif (stages > 7)
X7 drive p8 p7 s7 s6 ref stage
.endif
.if (stages == 8)
X8 drive drive p8 ref s7 ref stage
.endif
