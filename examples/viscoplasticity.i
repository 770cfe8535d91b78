# For Argonne's NEML2: Perzyna flow with linear hardening, integrated implicitly.
# A parameter that is given a name, rather than a number, becomes an input of the model.
[Models]
  [elastic_part]
    type = SR2LinearCombination
    from = 'strain plastic_strain'
    weights = '1 -1'
    to = elastic_strain
  []
  [hooke]
    type = LinearIsotropicElasticity
    coefficient_types = 'YOUNGS_MODULUS POISSONS_RATIO'
    coefficients = '200e3 0.3'
    strain = elastic_strain
  []
  [mises]
    type = SR2Invariant
    invariant_type = VONMISES
    tensor = stress
    invariant = effective_stress
  []
  [linear]
    type = LinearIsotropicHardening
    hardening_modulus = hardening
  []
  [overstress]
    type = YieldFunction
    yield_stress = strength
    isotropic_hardening = isotropic_hardening
  []
  [perzyna]
    type = PerzynaPlasticFlowRate
    reference_stress = viscosity
    exponent = 2
    flow_rate = equivalent_plastic_strain_rate
  []
  [direction]
    type = AssociativeJ2FlowDirection
    mandel_stress = stress
  []
  [flow]
    type = AssociativePlasticFlow
    flow_rate = equivalent_plastic_strain_rate
  []
  [tensor_step]
    type = SR2BackwardEulerTimeIntegration
    variable = plastic_strain
  []
  [scalar_step]
    type = ScalarBackwardEulerTimeIntegration
    variable = equivalent_plastic_strain
  []
  [residuals]
    type = ComposedModel
    models = 'elastic_part hooke mises linear overstress perzyna direction flow tensor_step scalar_step'
  []
  [guess]
    type = ConstantExtrapolationPredictor
    unknowns_SR2 = plastic_strain
    unknowns_Scalar = equivalent_plastic_strain
  []
  [update]
    type = ImplicitUpdate
    equation_system = equations
    solver = newton
    predictor = guess
  []
  [model]
    type = ComposedModel
    models = 'update elastic_part hooke'
    additional_outputs = plastic_strain
  []
[]

[EquationSystems]
  [equations]
    type = NonlinearSystem
    model = residuals
    unknowns = 'plastic_strain equivalent_plastic_strain'
    residuals = 'plastic_strain_residual equivalent_plastic_strain_residual'
  []
[]

[Solvers]
  [dense]
    type = DenseLU
  []
  [newton]
    type = Newton
    linear_solver = dense
  []
[]
