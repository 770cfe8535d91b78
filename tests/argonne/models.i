[Tensors]
  [unit]
    type = Python
    expr = 'Scalar(1.0)'
  []
  [directions]
    type = Python
    expr = 'MillerIndex(torch.tensor([1.0, 1.0, 0.0]))'
  []
  [planes]
    type = Python
    expr = 'MillerIndex(torch.tensor([1.0, 1.0, 1.0]))'
  []
  [two_moduli]
    type = Python
    expr = 'Scalar(torch.tensor([1.0, 2.0], dtype=torch.float64))'
  []
[]

[Data]
  [crystal_geometry]
    type = CubicCrystal
    lattice_parameter = unit
    slip_directions = directions
    slip_planes = planes
  []
[]

[Models]
  [resolve]
    type = ResolvedShear
  []
  [difference]
    type = ScalarLinearCombination
    from = 'a b'
    weights = '1 -1'
    to = c
  []
  [integral]
    type = ScalarForwardEulerTimeIntegration
    variable = x
  []
  [two_back]
    type = ScalarLinearCombination
    from = 'a x~1 x~2'
    weights = '1 1 1'
    to = x
  []
  [forgetful]
    type = ScalarLinearCombination
    from = 'a x~1'
    weights = '1 1'
    to = c
  []
  [batched]
    type = LinearIsotropicHardening
    hardening_modulus = two_moduli
  []
[]
