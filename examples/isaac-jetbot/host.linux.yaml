# Change the three paths. Setting OMNI_KIT_ACCEPT_EULA accepts NVIDIA's licence, so read that first.
runtimes:
  isaac-sim@6.0:
    launcher: /opt/isaac-sim/python.sh
    env:
      OMNI_KIT_ACCEPT_EULA: 'YES'
      ISAAC_ASSETS: /opt/isaac-assets
    assets: /opt/isaac-assets/SHA256SUMS
    preflight: [-c, import isaacsim]
    result: required
