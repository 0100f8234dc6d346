# Change the three paths. Setting OMNI_KIT_ACCEPT_EULA accepts NVIDIA's licence, so read that first.
runtimes:
  isaac-sim@6.0:
    launcher: C:\isaac-sim\python.bat
    env:
      OMNI_KIT_ACCEPT_EULA: 'YES'
      ISAAC_ASSETS: C:/isaac-assets
    assets: C:\isaac-assets\assets.csv
    preflight: [-c, import isaacsim]
    result: required
