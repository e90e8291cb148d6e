# Written by tools/generate_polynomials.py. Change that script, not this file.
#
# Requires simd/lanes.pxi.


cdef inline double exp_series(double t) noexcept nogil:
    """(e^t − 1 − t) / t² for |t| ≤ ln(2) / 2."""
    cdef double even, odd, square = t * t
    even = 2.0914679376583935e-09
    even = mad(even, square, 2.7557273661348637e-07)
    even = mad(even, square, 2.4801587325533363e-05)
    even = mad(even, square, 0.0013888888888883752)
    even = mad(even, square, 0.04166666666666667)
    even = mad(even, square, 0.5)
    odd = 2.510520637395701e-08
    odd = mad(odd, square, 2.7557255425746435e-06)
    odd = mad(odd, square, 0.00019841269874800493)
    odd = mad(odd, square, 0.008333333333326141)
    odd = mad(odd, square, 0.1666666666666667)
    return mad(odd, t, even)


cdef inline double atanh_series(double t) noexcept nogil:
    """2 (atanh(s) − s) / s³ for t = s² ≤ 1/9."""
    cdef double even, odd, square = t * t
    even = 0.1563057780092285
    even = mad(even, square, 0.10845178394880015)
    even = mad(even, square, 0.13335178631449257)
    even = mad(even, square, 0.18181819897962714)
    even = mad(even, square, 0.285714285716001)
    even = mad(even, square, 0.6666666666666666)
    odd = 0.07492143795550767
    odd = mad(odd, square, 0.11734279061303197)
    odd = mad(odd, square, 0.1538454396486055)
    odd = mad(odd, square, 0.2222222219823677)
    odd = mad(odd, square, 0.39999999999999525)
    return mad(odd, t, even)


cdef inline double stirling_fit(double t) noexcept nogil:
    """Stirling's formula over Γ(a), for a ≥ 1 and t = (a − 4) / (a + 2)."""
    cdef double even, odd, square = t * t
    even = -2.347492113351013e-09
    even = mad(even, square, 4.724459055683548e-09)
    even = mad(even, square, -2.3068362141324408e-08)
    even = mad(even, square, -3.1370571823221365e-08)
    even = mad(even, square, -2.3091627915948202e-07)
    even = mad(even, square, -1.0424259174047617e-06)
    even = mad(even, square, -5.094331354376699e-06)
    even = mad(even, square, -2.5132672751923827e-05)
    even = mad(even, square, -0.00012570759278051976)
    even = mad(even, square, -0.0006307274670839005)
    even = mad(even, square, -0.0031007135197822335)
    even = mad(even, square, -0.014466758434742757)
    even = mad(even, square, 0.9794239638705539)
    odd = 1.1113288113475583e-09
    odd = mad(odd, square, -2.2557240870440866e-09)
    odd = mad(odd, square, 1.0860997730091482e-08)
    odd = mad(odd, square, 1.4345347454130494e-08)
    odd = mad(odd, square, 1.0637317697971151e-07)
    odd = mad(odd, square, 4.757393079850128e-07)
    odd = mad(odd, square, 2.3069059715370223e-06)
    odd = mad(odd, square, 1.1290838885244385e-05)
    odd = mad(odd, square, 5.613701179314743e-05)
    odd = mad(odd, square, 0.0002817836467639535)
    odd = mad(odd, square, 0.0014048460384612103)
    odd = mad(odd, square, 0.006753463701941676)
    odd = mad(odd, square, 0.03042106123385379)
    return mad(odd, t, even)


cdef inline double mills_fit(double t) noexcept nogil:
    """(exp(−z²/2) / erfc(z/√2) − 1) / z, for z ≥ 0 and t = (z − 4) / (z + 4)."""
    cdef double even, odd, square = t * t
    even = -1.394633496308677e-08
    even = mad(even, square, 1.4644939657996626e-07)
    even = mad(even, square, -8.133524497404456e-07)
    even = mad(even, square, 3.261206425253204e-06)
    even = mad(even, square, -1.0546405753021512e-05)
    even = mad(even, square, 2.7637523927384492e-05)
    even = mad(even, square, -5.0044986509850376e-05)
    even = mad(even, square, -9.720908218035136e-06)
    even = mad(even, square, 0.0006530948349680413)
    even = mad(even, square, -0.0040146660499443265)
    even = mad(even, square, 0.01759113328298813)
    even = mad(even, square, -0.06259341182182178)
    even = mad(even, square, 1.074003293232509)
    odd = 4.12182895466839e-09
    odd = mad(odd, square, -3.070053087011416e-08)
    odd = mad(odd, square, 7.821889604568133e-08)
    odd = mad(odd, square, 1.594272408292846e-07)
    odd = mad(odd, square, -2.5453090379876778e-06)
    odd = mad(odd, square, 1.5194324629112727e-05)
    odd = mad(odd, square, -6.784288953289642e-05)
    odd = mad(odd, square, 0.0002534425752735127)
    odd = mad(odd, square, -0.0008043487453383001)
    odd = mad(odd, square, 0.0020403108175179553)
    odd = mad(odd, square, -0.002799262178712304)
    odd = mad(odd, square, -0.012550603187636079)
    odd = mad(odd, square, 0.24163023178171952)
    return mad(odd, t, even)


cdef inline double neg_log_erfc_inverse_fit(double t) noexcept nogil:
    """z / (u t²) to six digits, where u = −ln erfc(z/√2) and t = (1 + u)^(−1/4)."""
    cdef double even, odd, square = t * t
    even = -3.341526080804436
    even = mad(even, square, -11.031139037122793)
    even = mad(even, square, -10.502497347227326)
    even = mad(even, square, -2.31337140314075)
    even = mad(even, square, 0.005229475852846312)
    even = mad(even, square, 1.4142138519558192)
    odd = 0.6636756087221978
    odd = mad(odd, square, 7.68816748125044)
    odd = mad(odd, square, 11.869385970829372)
    odd = mad(odd, square, 6.969505415933923)
    odd = mad(odd, square, -0.16824251456700956)
    odd = mad(odd, square, -8.739029958673095e-05)
    return mad(odd, t, even)


cdef inline double uniform_sum(
    double zeta, double h, double j0, double skew, double skew2
) noexcept nogil:
    """Σ φ_k(skew) j_k, where j_1 = h and j_k = h (ζ^(k−1) + (k − 1) j_(k−2))."""
    cdef double even, odd, phi, j1 = h, power = h
    even, odd = j0, 0
    phi = -0.3333333333333333
    odd = mad(phi, j1, odd)
    power *= zeta
    j0 = mad(1 * h, j0, power)
    phi = 0.020833333333333332
    phi = mad(phi, skew2, 0.0625)
    even = mad(phi, j0, even)
    power *= zeta
    j1 = mad(2 * h, j1, power)
    phi = 0.001851851851851852
    phi = mad(phi, skew2, -0.016666666666666666)
    odd = mad(phi, j1, odd)
    power *= zeta
    j0 = mad(3 * h, j0, power)
    phi = 7.233796296296296e-05
    phi = mad(phi, skew2, 0.00043402777777777775)
    phi = mad(phi, skew2, 0.0006510416666666666)
    even = mad(phi, j0, even)
    power *= zeta
    j1 = mad(4 * h, j1, power)
    phi = -1.1022927689594357e-05
    phi = mad(phi, skew2, 6.613756613756614e-05)
    phi = mad(phi, skew2, 0.00029761904761904765)
    odd = mad(phi, j1, odd)
    power *= zeta
    j0 = mad(5 * h, j0, power)
    phi = -2.793049125514403e-06
    phi = mad(phi, skew2, 9.584780092592592e-06)
    phi = mad(phi, skew2, -0.00014485677083333334)
    phi = mad(phi, skew2, -4.0690104166666664e-05)
    even = mad(phi, j0, even)
    power *= zeta
    j1 = mad(6 * h, j1, power)
    phi = -3.0619243582206544e-07
    phi = mad(phi, skew2, 9.185773074661964e-07)
    phi = mad(phi, skew2, 1.3778659611992945e-05)
    phi = mad(phi, skew2, 2.48015873015873e-05)
    odd = mad(phi, j1, odd)
    power *= zeta
    j0 = mad(7 * h, j0, power)
    phi = -8.536908244843719e-09
    phi = mad(phi, skew2, 8.970481518224574e-10)
    phi = mad(phi, skew2, -3.5765309813161377e-07)
    phi = mad(phi, skew2, -1.4386858258928572e-06)
    phi = mad(phi, skew2, -3.814697265625e-07)
    even = mad(phi, j0, even)
    power *= zeta
    j1 = mad(8 * h, j1, power)
    phi = 3.621215255303047e-09
    phi = mad(phi, skew2, -1.9484973188676894e-08)
    phi = mad(phi, skew2, 1.878908128908129e-08)
    phi = mad(phi, skew2, -1.1523969857303192e-06)
    phi = mad(phi, skew2, -7.045905483405483e-07)
    odd = mad(phi, j1, odd)
    power *= zeta
    j0 = mad(9 * h, j0, power)
    phi = 8.102257168899499e-10
    phi = mad(phi, skew2, -4.130174031161265e-09)
    phi = mad(phi, skew2, 7.786075382053435e-09)
    phi = mad(phi, skew2, 2.513280631293075e-07)
    phi = mad(phi, skew2, 5.235441327545558e-07)
    phi = mad(phi, skew2, 5.0332811143663194e-08)
    even = mad(phi, j0, even)
    power *= zeta
    j1 = mad(10 * h, j1, power)
    phi = 8.625953484778358e-11
    phi = mad(phi, skew2, -4.4425064786861767e-10)
    phi = mad(phi, skew2, 9.662191375154339e-10)
    phi = mad(phi, skew2, -2.276369463869464e-08)
    phi = mad(phi, skew2, -1.1060264966514967e-07)
    phi = mad(phi, skew2, -4.390141108891109e-08)
    odd = mad(phi, j1, odd)
    power *= zeta
    j0 = mad(11 * h, j0, power)
    phi = 1.6376595564945064e-12
    phi = mad(phi, skew2, -3.687883726164389e-12)
    phi = mad(phi, skew2, 1.971723042717398e-12)
    phi = mad(phi, skew2, 5.004867106067082e-10)
    phi = mad(phi, skew2, 2.66502780322051e-09)
    phi = mad(phi, skew2, 3.2309911459620887e-09)
    phi = mad(phi, skew2, 3.1142638473914415e-10)
    even = mad(phi, j0, even)
    power *= zeta
    j1 = mad(12 * h, j1, power)
    phi = -1.252662327177772e-12
    phi = mad(phi, skew2, 8.74132967420957e-12)
    phi = mad(phi, skew2, -2.4916713463381272e-11)
    phi = mad(phi, skew2, 5.866011845950118e-11)
    phi = mad(phi, skew2, 2.6341850343586454e-09)
    phi = mad(phi, skew2, 6.163661762620096e-09)
    phi = mad(phi, skew2, 1.422730914918415e-09)
    odd = mad(phi, j1, odd)
    power *= zeta
    j0 = mad(13 * h, j0, power)
    phi = -2.674582530794283e-13
    phi = mad(phi, skew2, 1.882705589225835e-12)
    phi = mad(phi, skew2, -5.646117773784992e-12)
    phi = mad(phi, skew2, 9.820943841360288e-12)
    phi = mad(phi, skew2, -4.877134187491852e-10)
    phi = mad(phi, skew2, -2.3935422644096814e-09)
    phi = mad(phi, skew2, -1.4388154594867647e-09)
    phi = mad(phi, skew2, -6.775494921144354e-11)
    even = mad(phi, j0, even)
    power *= zeta
    j1 = mad(14 * h, j1, power)
    phi = -2.791656366649411e-14
    phi = mad(phi, skew2, 2.0191790412264766e-13)
    phi = mad(phi, skew2, -6.347079205875931e-13)
    phi = mad(phi, skew2, 1.0934060968951897e-12)
    phi = mad(phi, skew2, 3.256475125098153e-11)
    phi = mad(phi, skew2, 3.537058445284757e-10)
    phi = mad(phi, skew2, 4.5048657348394953e-10)
    phi = mad(phi, skew2, 7.738008944350856e-11)
    odd = mad(phi, j1, odd)
    power *= zeta
    j0 = mad(15 * h, j0, power)
    phi = -3.89315704268589e-16
    phi = mad(phi, skew2, 1.6286464503741106e-15)
    phi = mad(phi, skew2, -1.2574573429217243e-15)
    phi = mad(phi, skew2, -1.0917327239872537e-14)
    phi = mad(phi, skew2, -6.432373600716693e-13)
    phi = mad(phi, skew2, -5.608402940748269e-12)
    phi = mad(phi, skew2, -1.2624915398388968e-11)
    phi = mad(phi, skew2, -6.326553549844658e-12)
    phi = mad(phi, skew2, -3.0014929205599705e-13)
    even = mad(phi, j0, even)
    power *= zeta
    j1 = mad(16 * h, j1, power)
    phi = 4.448526102104512e-16
    phi = mad(phi, skew2, -3.926645955885158e-15)
    phi = mad(phi, skew2, 1.518389479163494e-14)
    phi = mad(phi, skew2, -3.4168534593332415e-14)
    phi = mad(phi, skew2, 2.4754249652501253e-14)
    phi = mad(phi, skew2, -5.666753173233036e-12)
    phi = mad(phi, skew2, -2.776393689575483e-11)
    phi = mad(phi, skew2, -2.2217263836319283e-11)
    phi = mad(phi, skew2, -2.6620552367022317e-12)
    odd = mad(phi, j1, odd)
    power *= zeta
    j0 = mad(17 * h, j0, power)
    phi = 9.293345649973837e-17
    phi = mad(phi, skew2, -8.383095188126874e-16)
    phi = mad(phi, skew2, 3.3562006579556045e-15)
    phi = mad(phi, skew2, -7.838782062761513e-15)
    phi = mad(phi, skew2, 1.1319708763064388e-14)
    phi = mad(phi, skew2, 8.422670248837674e-13)
    phi = mad(phi, skew2, 8.004120215480836e-12)
    phi = mad(phi, skew2, 1.1991039132067216e-11)
    phi = mad(phi, skew2, 3.423686855387238e-12)
    phi = mad(phi, skew2, 9.474304155241271e-14)
    even = mad(phi, j0, even)
    power *= zeta
    j1 = mad(18 * h, j1, power)
    phi = 9.589518127659179e-18
    phi = mad(phi, skew2, -8.904091938771382e-17)
    phi = mad(phi, skew2, 3.699816994596287e-16)
    phi = mad(phi, skew2, -9.02245676084785e-16)
    phi = mad(phi, skew2, 1.458831114990289e-15)
    phi = mad(phi, skew2, -5.4669469453964886e-14)
    phi = mad(phi, skew2, -9.397859733605984e-13)
    phi = mad(phi, skew2, -2.4930223028217905e-12)
    phi = mad(phi, skew2, -1.4066440283955508e-12)
    phi = mad(phi, skew2, -1.3439462181937603e-13)
    odd = mad(phi, j1, odd)
    return mad(skew, odd, even)


cdef inline double cornish_fisher(double a, double t, double h) noexcept nogil:
    """The gamma quantile at z, less a, where t = z / √a and h = 1 / a."""
    cdef double total, row
    total = 0
    row = -0.0004509888376840951
    total = mad(total, h, row)
    row = 0.00033242239699043496
    row = mad(row, t, 0.00018480123844331257)
    row = mad(row, t, -0.0012385769635511374)
    total = mad(total, h, row)
    row = 0.00015965487056649542
    row = mad(row, t, -0.00021062606246895457)
    row = mad(row, t, -0.0003422181639308517)
    row = mad(row, t, 0.0017720095753556973)
    row = mad(row, t, 0.0006526298981717363)
    total = mad(total, h, row)
    row = 2.584903934438905e-05
    row = mad(row, t, -0.00010892212692274078)
    row = mad(row, t, 0.00015464459476106582)
    row = mad(row, t, 0.0003315300488940178)
    row = mad(row, t, -0.0019049977863420935)
    row = mad(row, t, 0.0019713145317569185)
    row = mad(row, t, 0.007211444248481286)
    total = mad(total, h, row)
    row = -1.2910952342610796e-06
    row = mad(row, t, -1.2067700029214249e-05)
    row = mad(row, t, 6.401354139884852e-05)
    row = mad(row, t, -0.00012957468509809046)
    row = mad(row, t, -0.0001726108824874257)
    row = mad(row, t, 0.0019699536764865985)
    row = mad(row, t, -0.004521849892220263)
    row = mad(row, t, -0.011136831275720165)
    row = mad(row, t, 0.019753086419753086)
    total = mad(total, h, row)
    row = -4.862830116312092e-07
    row = mad(row, t, 7.141944463516492e-07)
    row = mad(row, t, 3.1606390583680632e-06)
    row = mad(row, t, -2.5886869379667732e-05)
    row = mad(row, t, 8.37198162301043e-05)
    row = mad(row, t, -2.9619014958521132e-05)
    row = mad(row, t, -0.0011904761904761906)
    row = mad(row, t, 0.006584362139917695)
    row = mad(row, t, -0.008641975308641974)
    row = mad(row, t, -0.19444444444444445)
    row = mad(row, t, -0.3333333333333333)
    total = mad(total, h, row)
    row = -1.47216272806884e-08
    row = mad(row, t, 7.542464855411896e-08)
    row = mad(row, t, -1.85406221071516e-07)
    row = mad(row, t, -2.428276122977769e-07)
    row = mad(row, t, 4.899078973153047e-06)
    row = mad(row, t, -2.553644914756026e-05)
    row = mad(row, t, 5.878894767783657e-05)
    row = mad(row, t, 0.0002314814814814815)
    row = mad(row, t, -0.003703703703703704)
    row = mad(row, t, 0.027777777777777776)
    row = mad(row, t, 0.3333333333333333)
    row = mad(row, t, 1.0)
    return mad(a * t, row, total)
