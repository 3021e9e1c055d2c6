# Judges every push. Each case shows under the pipeline's Tests tab.
# Give this project no secret variable: whoever can push can print it.
judge:
  image: rust:latest  # has gcc, g++, make and cargo
  timeout: 30 minutes
  interruptible: true
  script:
    - sh .podium/judge.sh
  artifacts:
    when: always
    paths:
      - podium-report
    reports:
      junit: podium-report/junit.xml
